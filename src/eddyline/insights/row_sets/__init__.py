"""Learning a file as a set of rows: whether its order matters, how many passes, what score."""
