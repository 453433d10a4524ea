"""Summaries of one column in fixed memory."""
