"""Windows, waiting labels, retraining policies and the run folder."""
