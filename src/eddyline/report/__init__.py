"""Records to charts and pages."""
