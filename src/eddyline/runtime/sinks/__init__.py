"""Where predictions and incidents go."""
