"""What occurs together."""
