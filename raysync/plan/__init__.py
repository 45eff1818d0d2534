"""Specs and a snapshot -> a Plan. Nothing here does I/O: what a decision needs beyond the snapshot, it asks a World."""
