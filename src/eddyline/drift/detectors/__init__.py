"""Detectors of change in a stream of numbers, such as a model's errors."""
