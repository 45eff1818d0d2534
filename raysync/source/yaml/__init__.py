"""A file of YAML or JSON as documents, keeping each field's line."""
