"""The HTTP service.

A request only predicts and writes to the `Journal`. A `Follower` reads the journal on another
thread, to learn and to watch, and its checkpoint says how far it has read.
"""
