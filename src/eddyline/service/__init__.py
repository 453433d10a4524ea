"""The HTTP service.

A request only predicts and writes to the `Journal`. Another thread feeds the journal's events and
labels to the same runner and loop that `run` uses.
"""
