"""Typed batches to hashed sparse rows or dense matrices."""
