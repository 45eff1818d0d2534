"""Chooses the earlier spec that a rollback goes to, and makes the pin for it."""

from collections.abc import Sequence

from raysync.document import Json, Revision
from raysync.plan.requests.pinning import revision_title
from raysync.problems import Failure
from raysync.spec.restorable import differ_beyond_counts, with_counts_of
from raysync.state.earlier_specs import EarlierSpec
from raysync.state.record import Record
from raysync.state.requests import Asked, Pin
from raysync.state.workload_record import WorkloadRecord
from raysync.text import one_line

_SHORTEST_COMMIT = 4
_COMMITS_SHOWN = 3


def choose_pin(
    title: str,
    record: Record | WorkloadRecord,
    kept: Sequence[EarlierSpec],
    standing: Pin | None,
    commit: str | None,
    asked: Asked,
) -> Pin:
    """With a `standing` pin and no `commit` it is that pin again, so that repeating a command goes no further back."""
    replaced = standing.replaced if standing and standing.replaced else record.manifest
    choices = [each for each in kept if differ_beyond_counts(each.manifest, replaced)]
    if standing and (commit is None or _is_named(standing.revision, commit)):
        manifest, revision = standing.manifest, standing.revision
    elif commit is None:
        if not choices:
            cause = f"{title} has no earlier spec that differs in more than counts"
            raise Failure(cause, "A spec is kept when another replaces it. Revert the change in Git instead.")
        chosen = next((each for each in choices if each.became_ready), choices[0])
        manifest, revision = chosen.manifest, chosen.revisions[0]
    elif found := _find(commit, choices):
        manifest, revision = found
    else:
        is_current = _is_named(record.revision, commit) or _find(commit, kept)
        raise Failure(_why_not(title, commit, bool(is_current), bool(standing)), _listing(choices))
    blocked_spec = standing.blocked_spec if standing else record.blocked.spec if record.blocked else None
    return Pin(asked, with_counts_of(manifest, record.manifest), revision, replaced=replaced, blocked_spec=blocked_spec)


def _find(commit: str, specs: Sequence[EarlierSpec]) -> tuple[Json, Revision] | None:
    found = [(spec.manifest, each) for spec in specs for each in spec.revisions if _is_named(each, commit)]
    if len({revision.commit for _, revision in found}) > 1:
        raise Failure(f"several commits start with {commit}", "Give more of it.")
    # A working tree that was applied has its commit's name too.
    return min(found, key=lambda each: each[1].uncommitted, default=None)


def _is_named(revision: Revision, commit: str) -> bool:
    return len(commit) >= _SHORTEST_COMMIT and revision.commit.startswith(commit.lower())


def _why_not(title: str, commit: str, is_current: bool, is_pinned: bool) -> str:
    if is_current and is_pinned:
        return f"{commit} has the spec that {title} was rolled back from, to which --clear returns"
    if is_current:
        return f"{title} has the spec of {commit} already, apart from counts and policies, which are not rolled back"
    return f'no spec of {title} is kept for the commit "{one_line(commit, 64)}"'


def _listing(choices: Sequence[EarlierSpec]) -> str:
    named = [
        f'{revision_title(each)} "{one_line(each.subject, 50)}"' + ("" if spec.became_ready else " (not seen ready)")
        for spec in choices
        for each in spec.revisions[:_COMMITS_SHOWN]
        if each.commit
    ]
    if named:
        return f"Choose from: {', '.join(named)}."
    return "Its earlier specs have no commit, so leave out --to." if choices else "No other spec is kept."
