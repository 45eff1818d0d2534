"""Talks to a running Ray cluster."""
