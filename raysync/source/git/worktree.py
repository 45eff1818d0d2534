"""What Git knows of files that are read as they stand. Without Git, or outside a repository, that is nothing."""

import os
from itertools import chain
from pathlib import Path

from raysync.document import Revision
from raysync.problems import Problem
from raysync.source.files.unparsed import Files
from raysync.source.git.commit import describe
from raysync.source.git.process import GitError, NoGit, run
from raysync.text import one_line
from raysync.values import replace


def revision_of(path: str, files: Files) -> Revision:
    real = Path(os.path.realpath(path))
    if not (top := top_of(real)):
        return Revision()
    used = [Path(name) for name in files.ingredients]
    paths = [real, *(each for each in used if each.is_relative_to(top) and not each.is_relative_to(real))]
    try:
        changes = _list(top, paths, "status", "--porcelain", "--no-renames", "-unormal", "--ignored=matching")
    except (GitError, NoGit):
        return Revision()
    try:
        revision = describe(str(top / ".git"), "HEAD")
    except GitError:
        # Nothing has been committed yet.
        revision = Revision()
    if any(not change.startswith("!! ") for change in changes):
        return replace(revision, uncommitted=True)
    # An ignored file is in no commit, but matters only if it was read.
    ignored = tuple(f"{top / change[3:]}/" for change in changes)
    read = chain((real / os.path.relpath(name, path) for name, _ in files.contents), used)
    return replace(revision, uncommitted=bool(ignored) and any(f"{name}/".startswith(ignored) for name in read))


def missing_submodules(path: str, ignored: list[str]) -> list[Problem]:
    """A submodule that is not checked out is an empty folder, which would make its clusters look deleted."""
    real = Path(os.path.realpath(path))
    if not (top := top_of(real)) or not os.path.exists(top / ".gitmodules"):
        return []
    try:
        items = _list(top, [real], "ls-files", "--stage")
    except (GitError, NoGit):
        return []
    folders = (top / item.partition("\t")[2] for item in items if item.startswith("160000 "))
    names = (os.path.relpath(folder, real) for folder in folders if not os.path.exists(folder / ".git"))
    cause, remedy = "the submodule is not checked out", "Run `git submodule update --init`."
    shown = (Path(path, name) for name in names if not any(part.startswith(".") for part in Path(name).parts))
    return [
        Problem(cause, remedy, one_line(name))
        for name in map(os.path.normpath, shown)
        if not any(map(Path(name).is_relative_to, ignored))
    ]


def top_of(path: Path) -> Path | None:
    # Looking for .git ourselves saves starting a process where there is no repository.
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)


def _list(top: Path, paths: list[Path], *command: str) -> list[str]:
    options = ("-C", str(top), "-c", "core.fsmonitor=false", "--literal-pathspecs")
    names = (str(path.relative_to(top)) for path in paths)
    return os.fsdecode(run(*options, *command, "-z", "--", *names)).split("\0")[:-1]
