"""The loop: the schedule, windows, pending labels and retraining."""
