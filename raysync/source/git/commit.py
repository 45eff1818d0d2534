"""The manifests and the description of a commit that is on this machine.

Git itself resolves names and gives the subject, within a time limit. GitPython's Commit takes only SHA-1 ids, and
reads a message of any size with no time limit.
"""

import posixpath
import re
from datetime import UTC, datetime

from raysync.document import CommitRefused, Revision
from raysync.masking import mask_text
from raysync.problems import Failure
from raysync.source.files.unparsed import Files
from raysync.source.files.walking import collect
from raysync.source.git.objects import open_objects
from raysync.source.git.process import GitError, run
from raysync.source.git.tree import CommitTree
from raysync.source.location import Location
from raysync.text import one_line

FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")

_TEXT_LENGTH = 200


def commit_named(git_dir: str, name: str) -> str | None:
    """The full id, or None unless the name means exactly one commit."""
    try:
        output = run(f"--git-dir={git_dir}", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GitError:
        return None
    commit = output.decode(errors="replace").strip()
    return commit if FULL_ID.fullmatch(commit) else None


def describe(git_dir: str, commit: str) -> Revision:
    fields = "--format=%ct%n%an%n%s"
    output = run(f"--git-dir={git_dir}", "rev-list", "-1", "--encoding=UTF-8", fields, commit, "--")
    header, seconds, author, subject = output.decode(errors="replace").split("\n", 3)
    commit = header.removeprefix("commit ")
    return Revision(commit, _shown(subject), author=_shown(author), time=_utc(seconds))


def _shown(text: str) -> str:
    # Masked before it is shortened, as half of a URL would not be recognised.
    return one_line(mask_text(one_line(text)), _TEXT_LENGTH)


def _utc(seconds: str) -> str:
    """Empty unless it is a date. Git accepts any number."""
    try:
        return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    except (ValueError, OverflowError, OSError):
        return ""


def read_commit(git_dir: str, commit: str, location: Location, prefix: str = "") -> tuple[Files, Revision]:
    """`prefix` is the folder of the repository that --path starts from."""
    revision = describe(git_dir, commit)
    try:
        return _files_in(git_dir, commit, location, prefix), revision
    except Failure as failure:
        raise CommitRefused(failure, revision) from None


def _files_in(git_dir: str, commit: str, location: Location, prefix: str) -> Files:
    for option, given in (("--path", location.path), *(("--values", name) for name in location.values)):
        if posixpath.isabs(given):
            cause = f"{location.display}: {option} {one_line(given)} leads out of the repository"
            raise Failure(cause, "Give it without the leading slash.")
    path = posixpath.join(prefix, location.path)
    with open_objects(git_dir) as objects:
        tree = CommitTree(objects, commit)
        if location.values:
            from raysync.source.helm.listing import read_given

            return read_given(tree, path, location)
        files = collect(tree, path)
    if files is None:
        cause = f'{location.display}: there is no "{one_line(posixpath.normpath(path))}" at {commit[:7]}'
        raise Failure(cause, "Check --path and --ref.")
    return files
