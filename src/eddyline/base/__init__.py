"""What every other package builds on: summaries and their files, errors, units and hashing."""
