"""What a source yields: parsed documents that remember where they came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from raysync.problems import Failure, Problem, Severity

Json = dict[str, Any]
FieldPath = tuple[str | int, ...]

# Every Kubernetes cluster has it, and it cannot be deleted.
SYSTEM_NAMESPACE = "kube-system"
SAVED_PLAN_KIND = "raysync.dev/plan"


def format_path(path: FieldPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


class Unfilled(NamedTuple):
    """A placeholder that `substitute:` could not fill. It is an error only in a document that raysync uses."""

    path: FieldPath
    cause: str
    remedy: str


@dataclass(frozen=True, slots=True)
class Document:
    body: Any
    file: str
    # The line of a field, or of its nearest parent that exists; 0 if unknown. Only called for problems, so may be slow.
    line_of: Callable[[FieldPath], int] = lambda _path: 0
    # Those that the chart which it comes from renders differently each time.
    unstable_fields: tuple[FieldPath, ...] = ()
    # None unless its placeholders have been substituted.
    unfilled: tuple[Unfilled, ...] | None = None

    def problem(self, path: FieldPath, cause: str, remedy: str = "", severity: Severity = Severity.ERROR) -> Problem:
        return Problem(cause, remedy, self.file, self.line_of(path), format_path(path), severity)


@dataclass(frozen=True, slots=True)
class Revision:
    commit: str = ""
    subject: str = ""
    uncommitted: bool = False
    # Only the history and saved plans keep these two. The time is that of the commit, in UTC.
    author: str = field(default="", compare=False)
    time: str = field(default="", compare=False)


class CommitRefused(Failure):
    """Git has answered, and something in this commit keeps all of it from being read."""

    def __init__(self, failure: Failure, revision: Revision) -> None:
        super().__init__(failure.problems)
        self.revision = revision


class Pin(Struct, frozen=True):
    """Confines a source to the Kubernetes cluster in which this namespace has this UID."""

    namespace: str
    uid: str
    file: str
    line: int


class KindSwitch(Struct, frozen=True):
    """One item under `kinds` in a raysync.yaml."""

    kind: str
    file: str
    # That file's folder, named as the source's files are. None if the whole source lies in it.
    folder: str | None

    def reaches(self, file: str) -> bool:
        return self.folder in (None, ".") or file.startswith(f"{self.folder}/")


class FolderSettings(Struct, frozen=True):
    """What a raysync.yaml says of the files in its folder and below. None is for a key that it does not have."""

    file: str
    # As in KindSwitch.
    folder: str | None
    substitutes: tuple[tuple[str, str], ...] | None = None
    restart_on_config: bool | None = None
    prune_companions: bool | None = None


def settings_for(file: str, settings: Sequence[FolderSettings]) -> list[FolderSettings]:
    """Those that reach the file, the nearest first. Those above the source are taken to be in that order already."""
    inside = [each for each in settings if each.folder == "." or (each.folder and file.startswith(f"{each.folder}/"))]
    inside.sort(key=lambda each: 0 if each.folder == "." else len(each.folder or ""), reverse=True)
    return inside + [each for each in settings if each.folder is None]


class PruneHold(Struct, frozen=True):
    """Keeps a cluster or workload from being pruned, because a file that is not applied could be describing it."""

    problem: Problem
    # Empty for any.
    namespaces: frozenset[str]
    name_prefix: str = ""
    # Text that the name has anywhere.
    name_part: str = ""


def hold_on(namespace: str, name: str, holds: Sequence[PruneHold]) -> Problem | None:
    for hold in holds:
        is_named = name.startswith(hold.name_prefix) and hold.name_part in name
        if is_named and (not hold.namespaces or namespace in hold.namespaces):
            return hold.problem
    return None


class ForeignRelease(Struct, frozen=True):
    """A HelmRelease or an Application for a Ray chart. It has neither warnings nor holds if a release covers it."""

    document: Document
    warnings: tuple[Problem, ...]
    holds: tuple[PruneHold, ...]


class Source(Struct, frozen=True):
    """A file that could not be read or parsed is an error in `problems`; the other files' documents are still here."""

    documents: tuple[Document, ...]
    problems: tuple[Problem, ...] = ()
    revision: Revision = Revision()
    pins: tuple[Pin, ...] = ()
    kinds: tuple[KindSwitch, ...] = ()
    folder_settings: tuple[FolderSettings, ...] = ()
    foreign_releases: tuple[ForeignRelease, ...] = ()
    # Those of charts and their releases. A foreign release carries its own.
    prune_holds: tuple[PruneHold, ...] = ()
