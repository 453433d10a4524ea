"""Linear models in a memory budget."""
