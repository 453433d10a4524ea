"""Features made from earlier rows and due labels, and the live correction learned from them."""
