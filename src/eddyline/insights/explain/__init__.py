"""What marks some rows."""
