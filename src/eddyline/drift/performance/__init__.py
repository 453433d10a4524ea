"""What labels say of the model."""
