"""Keeps what the web view shows in memory, for all its viewers."""
