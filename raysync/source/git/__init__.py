"""Reads commits with the git program. Nothing is ever checked out, so no hook or filter of a source is run."""
