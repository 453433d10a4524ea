"""Trying the watch on a user's own history."""
