"""Every place from which a kustomization, or the configuration of a built-in plugin, makes kustomize load something."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from raysync.document import FieldPath


class Use(Enum):
    # A file of manifests, or a folder with a kustomization.
    RESOURCE = auto()
    YAML = auto()
    DATA = auto()
    # Configures a generator or transformer, and may name more files.
    PLUGIN = auto()
    CHART = auto()


class Reference(NamedTuple):
    place: FieldPath
    text: str
    use: Use

    @property
    def is_inline(self) -> bool:
        """Some fields take either a path or the YAML itself."""
        return self.use in (Use.YAML, Use.PLUGIN) and ("\n" in self.text or self.text.startswith("{"))


_GENERATOR = dict.fromkeys(("files", "envs", "env"), Use.DATA)
_PATH = {"path": Use.YAML}
KUSTOMIZATION: dict[str, Any] = {
    **dict.fromkeys(("resources", "bases", "components"), Use.RESOURCE),
    **dict.fromkeys(("generators", "transformers", "validators"), Use.PLUGIN),
    **dict.fromkeys(("crds", "configurations", "patchesstrategicmerge"), Use.YAML),
    **dict.fromkeys(("patches", "patchesjson6902", "replacements", "openapi"), _PATH),
    **dict.fromkeys(("configmapgenerator", "secretgenerator"), _GENERATOR),
    **dict.fromkeys(("helmcharts", "helmchartinflationgenerator"), Use.CHART),
}
PLUGIN: dict[str, Any] = {
    **_GENERATOR,
    **dict.fromkeys(("path", "paths", "targetfilepath"), Use.YAML),
    "replacements": _PATH,
}


def references(value: Any, fields: Any, place: FieldPath = ()) -> Iterator[Reference]:
    if fields is Use.CHART:
        if value:
            yield Reference(place, "", Use.CHART)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from references(item, fields, (*place, index))
    elif isinstance(value, dict):
        for key, item in value.items() if isinstance(fields, dict) else ():
            # kustomize takes its keys in any letter case.
            if inner := fields.get(key.casefold()):
                yield from references(item, inner, (*place, key))
    elif isinstance(value, str) and value:
        # Old kustomizations give a patch as a bare path. A generator's file may be written KEY=PATH.
        use = fields if isinstance(fields, Use) else Use.YAML
        is_keyed = any(str(part).casefold() == "files" for part in place)
        yield Reference(place, value.rpartition("=")[2] if is_keyed else value, use)
