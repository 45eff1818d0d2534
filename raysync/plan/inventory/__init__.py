"""What to note in the inventory, and what becomes of the companions in it that the source does not have."""
