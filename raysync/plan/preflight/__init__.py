"""Checks, before anything is deleted, that the new pods would be admitted, fit and start."""
