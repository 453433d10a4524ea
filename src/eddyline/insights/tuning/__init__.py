"""Cross-validated search for the settings of a model."""
