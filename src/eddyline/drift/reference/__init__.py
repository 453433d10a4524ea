"""What a window is expected to hold, and the tests that compare it with that."""
