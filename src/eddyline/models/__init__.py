"""Learners, their metrics, and the model that joins them to features."""
