"""Labels that come after their events, and the rows that wait for them."""
