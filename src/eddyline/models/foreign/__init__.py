"""Learners from other libraries, behind our features, history and schedule."""
