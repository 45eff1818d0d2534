"""Reads YAML as Kubernetes does, whether it is a file or the text of a field."""
