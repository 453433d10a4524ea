"""Models that are fitted from a Basic Elements Table."""
