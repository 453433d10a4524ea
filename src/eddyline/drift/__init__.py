"""Profiles, references, signals, incidents and error detectors."""
