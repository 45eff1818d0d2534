"""A commit of a repository on this machine, read in place."""

import os

from raysync.document import Revision
from raysync.problems import Failure
from raysync.source.files.unparsed import Files
from raysync.source.git.commit import commit_named, read_commit
from raysync.source.git.errors import gist
from raysync.source.git.process import GitError, run
from raysync.source.git.refs import ambiguous_ref, unknown_ref
from raysync.source.location import Location


def is_bare(path: str) -> bool:
    return all(os.path.exists(os.path.join(path, name)) for name in ("HEAD", "objects", "refs"))


def read_local(location: Location, unless: str = "") -> tuple[Files, Revision] | None:
    """None if the ref still names the commit `unless`."""
    git_dir, prefix = _repository_of(location)
    if not (commit := commit_named(git_dir, location.ref or "HEAD")):
        if location.ref:
            raise unknown_ref(location)
        raise Failure(f"{location.display}: the repository has no default branch", "Push a commit, or pass --ref.")
    # Git prefers a tag to a branch of the same name.
    if location.ref and commit_named(git_dir, f"refs/heads/{location.ref}") not in (None, commit):
        raise ambiguous_ref(location)
    if commit == unless:
        return None
    try:
        return read_commit(git_dir, commit, location, prefix)
    except GitError as error:
        remedy = "If this is a partial clone, give its URL instead. Otherwise run `git fsck`."
        raise Failure(f"{location.display}: {gist(str(error))}", remedy) from None


def _repository_of(location: Location) -> tuple[str, str]:
    """The Git directory, and the source's path from the top of the repository."""
    folder, name = location.source, ""
    if not os.path.lexists(folder):
        raise Failure(f"{location.display}: no such file or directory", "Check the source.")
    if not os.path.isdir(folder):
        folder, name = os.path.split(folder)
    try:
        output = run("-C", folder, "rev-parse", "--absolute-git-dir", "--show-prefix")
    except GitError as error:
        if "not a git repository" in str(error):
            raise Failure(f"{location.display}: --ref needs a Git repository", "Leave --ref out.") from None
        raise Failure(f"{location.display}: {gist(str(error))}", "Run `git status` there to learn more.") from None
    git_dir, _, prefix = os.fsdecode(output).partition("\n")
    return git_dir, prefix.removesuffix("\n") + name
