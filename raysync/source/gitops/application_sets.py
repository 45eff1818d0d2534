"""The Applications that an Argo CD ApplicationSet generates, where the repository alone decides that."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import Any

from raysync.document import Json
from raysync.source.gitops.layers import values_in
from raysync.source.gitops.model import Repository, field_of, list_of, text_of

_PLACEHOLDER = re.compile(r"\{\{-?\s*\.?([\w.]+)\s*-?\}\}")


class NotExpandable(Exception):
    """Its message says why."""


def applications_of(application_set: Json, repository: Repository) -> list[Json]:
    spec = application_set.get("spec")
    if field_of(spec, "templatePatch"):
        raise NotExpandable("it has a templatePatch")
    generated = [each for generator in list_of(spec, "generators") for each in _parameters_of(generator, repository)]
    if not generated:
        raise NotExpandable("its generators give nothing in this repository")
    return [_filled(field_of(spec, "template"), parameters) for parameters in generated]


def _parameters_of(generator: object, repository: Repository) -> list[Json]:
    if not isinstance(generator, dict) or generator.keys() not in ({"list"}, {"git"}):
        raise NotExpandable("only plain list and git generators can be followed without Argo CD")
    (options,) = generator.values()
    if any(field_of(options, key) for key in ("template", "elementsYaml", "pathParamPrefix", "values")):
        raise NotExpandable("a generator has options that only Argo CD can follow")
    if "list" in generator:
        return [each for each in list_of(options, "elements") if isinstance(each, dict)]
    folders = sorted({folder for path in repository.paths for folder in _folders_above(path)})
    found = [{"path": _path_parameters(each)} for each in _chosen(folders, list_of(options, "directories"), True)]
    for path in _chosen(list(repository.paths), list_of(options, "files"), False):
        if (values := values_in(repository.read(path))) is None:
            raise NotExpandable(f"{path} is not one mapping")
        place = _path_parameters(posixpath.dirname(path)) | {"filename": posixpath.basename(path)}
        found.append(values | {"path": place})
    return found


def _folders_above(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[:length]) for length in range(1, len(names))]


def _chosen(paths: list[str], rules: list[Any], keeps_depth: bool) -> list[str]:
    """In a pattern for folders a * stays within one name, and in one for files it does not."""

    def matches(path: str, rule: object) -> bool:
        pattern = text_of(rule, "path")
        return fnmatchcase(path, pattern) and (not keeps_depth or path.count("/") == pattern.count("/"))

    matching = {path: [rule for rule in rules if matches(path, rule)] for path in paths}
    return [path for path, found in matching.items() if found and not any(field_of(each, "exclude") for each in found)]


def _path_parameters(folder: str) -> Json:
    name = posixpath.basename(folder)
    return {"path": folder, "basename": name, "basenameNormalized": re.sub(r"[^a-z0-9.-]", "-", name.lower())}


def _filled(template: Any, parameters: Json) -> Any:
    if isinstance(template, dict):
        return {_filled(key, parameters): _filled(value, parameters) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, parameters) for item in template]
    if not isinstance(template, str):
        return template
    if "{{" in _PLACEHOLDER.sub("", template):
        raise NotExpandable("its template does more than fill in parameters")
    return _PLACEHOLDER.sub(lambda match: _parameter(match[1], parameters), template)


def _parameter(name: str, parameters: Json) -> str:
    value = parameters.get(name, field_of(parameters, *name.split(".")))
    # Without goTemplate, {{path}} is the folder itself.
    if name == "path" and isinstance(value, dict):
        value = value.get("path")
    if value is None or isinstance(value, dict | list):
        raise NotExpandable(f"no generator gives the parameter {name}")
    return str(value).lower() if isinstance(value, bool) else str(value)
