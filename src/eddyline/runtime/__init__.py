"""What keeps a loop going: its feeds, its checkpoints, its folder and its sinks."""
