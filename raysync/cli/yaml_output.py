"""YAML that Kubernetes reads back as it was."""

from collections.abc import Iterable
from typing import Any

import yaml

from raysync.document import Json
from raysync.yaml_reader.quoting import represent_text


class _Dumper(yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper):  # type: ignore[misc]
    def ignore_aliases(self, _data: Any) -> bool:
        return True


_Dumper.add_representer(str, represent_text)


def as_yaml(objects: Iterable[Json]) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=120, explicit_start=True)
