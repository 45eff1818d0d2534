"""A commit's nearest ancestors, by which `raysync wait` knows that a later commit contains an earlier one."""

from raysync.source.git.process import run

MOST_ANCESTORS = 200


def ancestors_in(folder: str, commit: str) -> tuple[str, ...]:
    """The newest first. `folder` is a repository, or any folder of its working tree."""
    listed = run("-C", folder, "rev-list", f"--max-count={MOST_ANCESTORS}", "--skip=1", commit, "--")
    return tuple(listed.decode().split())
