"""Finds what --ref means among the refs that a server lists. The user's text is compared, and never run.

GitPython has no parser for `ls-remote`. It knows a server's refs only once they are fetched, which a poll avoids.
"""

import difflib
import re

from msgspec import Struct

from raysync.problems import Failure
from raysync.source.git.commit import FULL_ID
from raysync.source.location import Location
from raysync.text import one_line

_COMMIT = re.compile(r"[0-9a-f]{4,64}")
_FOLDERS = ("refs/heads/", "refs/tags/")
# A shorter id that starts a branch's commit could too easily start an older commit as well.
_DISTINCT_DIGITS = 7


class Target(Struct, frozen=True):
    # The full name of a ref, or "" where a commit was asked for.
    name: str
    # Abbreviated if only the history can complete it.
    commit: str
    object_format: str


def listing_arguments(url: str, ref: str) -> list[str]:
    if ref in ("", "HEAD"):
        return ["ls-remote", "--", url, "HEAD"]
    if ref.startswith("refs/") and not ref.startswith(_FOLDERS):
        return ["ls-remote", "--", url, ref, f"{ref}^{{}}"]
    # These options spare the server from listing every pull request.
    return ["ls-remote", "--heads", "--tags", "--", url]


def target_in(listing: bytes, location: Location) -> Target:
    commits = {}
    for line in listing.decode(errors="surrogateescape").split("\n"):
        commit, _, name = line.partition("\t")
        if FULL_ID.fullmatch(commit):
            # The commit of an annotated tag comes after the tag itself, and replaces it.
            commits[name.removesuffix("^{}")] = commit
    object_format = "sha256" if len(next(iter(commits.values()), "")) == 64 else "sha1"
    ref = location.ref or "HEAD"
    digits = ref.lower()
    # As in Git, a branch cannot pose as a full commit id.
    if FULL_ID.fullmatch(digits):
        return Target("", digits, object_format)
    names = [ref] if ref in commits else [folder + ref for folder in _FOLDERS if folder + ref in commits]
    if len({commits[name] for name in names}) > 1:
        raise ambiguous_ref(location)
    if names:
        return Target(names[0], commits[names[0]], object_format)
    if _COMMIT.fullmatch(digits):
        tips = {commit for commit in commits.values() if commit.startswith(digits)}
        names_one_tip = len(tips) == 1 and len(digits) >= _DISTINCT_DIGITS
        return Target("", tips.pop() if names_one_tip else digits, object_format)
    if ref == "HEAD":
        raise Failure(f"{location.display}: the repository has no default branch", "Push a commit, or pass --ref.")
    near = difflib.get_close_matches(ref, [name.split("/", 2)[-1] for name in commits], 1)
    raise unknown_ref(location, *near)


def ambiguous_ref(location: Location) -> Failure:
    """Git would take the tag, and so let whoever may push a tag overrule a protected branch."""
    ref = one_line(location.ref)
    cause = f'{location.display}: "{ref}" is both a branch and a tag'
    return Failure(cause, f"Pass --ref refs/heads/{ref} or refs/tags/{ref}.")


def unknown_ref(location: Location, near: str = "") -> Failure:
    cause = f'{location.display}: there is no branch, tag or commit "{one_line(location.ref, 100)}"'
    if _COMMIT.fullmatch(digits := location.ref.lower()) and not FULL_ID.fullmatch(digits):
        return Failure(f"{cause}, or more than one", "Check --ref, or give the full commit id.")
    return Failure(cause, f'Did you mean "{one_line(near)}"?' if near else "Check --ref.")
