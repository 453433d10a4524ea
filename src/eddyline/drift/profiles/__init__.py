"""What each window held, as mergeable sketches."""
