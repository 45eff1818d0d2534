"""Traces a rendered field back to its template and, where one can be told, to the key of the values that set it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from raysync.document import Document, FieldPath
from raysync.lazy import lazy
from raysync.source.charts.contents import Contents
from raysync.source.derived import Origin
from raysync.spec.findings import quoted, shown_path

_ABSENT = object()


class _Setting(NamedTuple):
    document: Document
    path: FieldPath
    value: Any

    def __str__(self) -> str:
        return f"{shown_path(self.path)} at {self.document.file}:{self.document.line_of(self.path)}"


class Origins:
    """Nothing is worked out until there is a problem to report."""

    def __init__(self, release: str, contents: Contents, given: Sequence[Document]) -> None:
        self._release, self._contents, self._given = release, contents, given

    @lazy
    def layers(self) -> list[Document]:
        """The values, with those that win last."""
        own = self._contents.defaults.get("values.yaml")
        return [own, *self._given] if own else list(self._given)

    def of_field(self, template: str, body: Any, path: FieldPath) -> Origin:
        """`template` is a path in the chart, and `body` an object that was rendered from it."""
        metadata = body.get("metadata") if isinstance(body, dict) else None
        name = metadata.get("name") if isinstance(metadata, dict) else None
        field = f"{shown_path(path)} of {quoted(str(name))}" if path and name else shown_path(path)
        setting = self._setting_for(template, path, _at(body, path)) if path else None
        note = f" (release {quoted(self._release)}" + (f"; see {setting})" if setting else ")")
        return Origin(self._contents.shown(template), 0, field, note)

    def place_of_key(self, template: str, key: FieldPath) -> str | None:
        """Where the values set as much of `key` as they have. `key` is as the template names it, under .Values."""
        whole = (*_scope_of(template), *key)
        for length in range(len(whole), len(whole) - len(key), -1):
            if setting := self._settings.get(whole[:length]):
                return str(setting)
        return None

    @lazy
    def _settings(self) -> dict[FieldPath, _Setting]:
        settings: dict[FieldPath, _Setting] = {}
        for layer in self.layers:
            settings |= {path: _Setting(layer, path, value) for path, value in walk(layer.body) if path}
        return settings

    def _setting_for(self, template: str, path: FieldPath, value: Any) -> _Setting | None:
        """One with the same value, and a second sign. A guess between two that fit equally would mislead."""
        scope = _scope_of(template)
        text = self._contents.files.get(template, b"").decode(errors="replace")
        lines = re.findall(rf"^[ -]*{re.escape(str(path[-1]))}:.*", text, re.MULTILINE)
        read_there = {(*scope, *key.split(".")) for key in re.findall(r"\.Values\.([\w.]+)", " ".join(lines))}
        is_written_out = bool(lines) and not any("{{" in line for line in lines) and f"{value}" in " ".join(lines)
        fits: dict[tuple[bool, int], list[_Setting]] = {}
        for setting in self._settings.values():
            if setting.path[: len(scope)] == scope and _is_same(setting.value, value):
                shared = 0 if is_written_out else _shared_ending(setting.path, path)
                if shared or setting.path in read_there:
                    fits.setdefault((setting.path in read_there, shared), []).append(setting)
        best = fits[max(fits)] if fits else []
        return best[0] if len(best) == 1 else None


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*path, key))


def _scope_of(template: str) -> FieldPath:
    """A dependency's values lie under its name."""
    return tuple(re.findall(r"charts/([^/]+)/", template.partition("templates/")[0]))


def _at(value: Any, path: FieldPath) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return _ABSENT
    return value


def _is_same(given: Any, rendered: Any) -> bool:
    """A template may add or drop the quotes of a number."""
    is_plain = isinstance(given, str | int | float) and isinstance(rendered, str | int | float)
    return str(given) == str(rendered) if is_plain else bool(given == rendered)


def _shared_ending(one: FieldPath, other: FieldPath) -> int:
    """How many keys both end in. A template may put items of its own into a list, so positions do not count."""
    keys = ([step for step in reversed(path) if isinstance(step, str)] for path in (one, other))
    pairs = list(zip(*keys, strict=False))
    return next((count for count, (left, right) in enumerate(pairs) if left != right), len(pairs))
