"""Desired and observed state -> a Plan. Nothing here does I/O: what else a decision needs, it asks of its Lookups."""
