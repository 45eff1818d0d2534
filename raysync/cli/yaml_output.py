"""YAML that Kubernetes reads back as it was."""

from collections.abc import Iterable
from typing import Any

import yaml

from raysync.document import Json
from raysync.yaml_reader.scalars import plain


class _Dumper(yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper):  # type: ignore[misc]
    def ignore_aliases(self, _data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """Kubernetes reads `y`, `1e3` and `089` as no strings, where PyYAML would leave them unquoted."""
    style = "|" if "\n" in text else None if plain(text) == text else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def as_yaml(objects: Iterable[Json]) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=120, explicit_start=True)
