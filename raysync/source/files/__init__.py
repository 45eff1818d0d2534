"""Finds and reads the files of a source, on disk or in a commit."""
