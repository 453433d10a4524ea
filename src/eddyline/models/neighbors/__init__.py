"""Nearest neighbours: a bounded store of points, and exact or approximate search over it."""
