"""From alarms to incidents, and their words."""
