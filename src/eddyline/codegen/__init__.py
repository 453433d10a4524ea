"""A linear model as one C99 header."""
