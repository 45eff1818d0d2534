"""Writes a string so that Kubernetes reads it back as that string."""

import yaml

from raysync.yaml_reader.scalars import plain


def represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """Kubernetes reads `y`, `1e3` and `089` as no strings, where PyYAML would leave them unquoted."""
    style = "|" if "\n" in text else None if plain(text) == text else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)
