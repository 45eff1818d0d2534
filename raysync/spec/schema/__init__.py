"""The fields that a manifest may hold, and the pass that checks their types."""
