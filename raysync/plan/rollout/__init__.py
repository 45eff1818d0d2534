"""Which pods go and which come, and in what order. Nothing here knows a driver."""
