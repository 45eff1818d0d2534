"""Values files, merged as Helm merges them, that remember which file set what."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from raysync.document import Document, FieldPath, Json
from raysync.problems import Problem, Severity
from raysync.source.derived import Origin
from raysync.source.helm.defaults import DEFAULTS
from raysync.spec.findings import shown_path


class Values:
    def __init__(self, files: Sequence[Document]) -> None:
        """Each file's body is a mapping, and there is at least one."""
        self._files = files
        self.given: Json = reduce(merged, (file.body for file in files))
        # The defaults come in last, so a null removes one only if no later file fills that key again.
        self._all = merged(DEFAULTS, self.given)

    def get(self, *path: str | int) -> Any:
        value: Any = self._all
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def is_default(self, *path: str | int) -> bool:
        return _depth(self.given, path) < _depth(self._all, path)

    def origin_of(self, path: FieldPath) -> Origin:
        file = max(reversed(self._files), key=lambda each: _depth(each.body, path))
        note = " (this value is the chart's default)" if self.is_default(*path) else ""
        return Origin(file.file, file.line_of(path), shown_path(path), note)

    def problem(self, path: FieldPath, cause: str, remedy: str, severity: Severity = Severity.ERROR) -> Problem:
        origin = self.origin_of(path)
        return Problem(cause, remedy, origin.file, origin.line, origin.field, severity)


def merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over


def _depth(value: Any, path: FieldPath) -> int:
    """How far the path leads through mappings. A list comes whole from one file, so its items do not count."""
    for depth, key in enumerate(path):
        if not isinstance(value, dict) or key not in value:
            return depth
        value = value[key]
    return len(path)
