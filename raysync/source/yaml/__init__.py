"""Reads YAML and JSON as Kubernetes does, keeping each field's line."""
