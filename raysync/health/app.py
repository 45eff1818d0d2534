"""An app as `status` and `wait` find it: the state that was published, and whether sync is there to keep it up."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from raysync.state.app_state import AppState, CommitState, Keeper, Verdict
from raysync.state.labels import Owner

# A Lease's age is taken by this machine's clock, which may differ from its holder's.
_DURATIONS_UNTIL_STALE = 2


class SyncPresence(StrEnum):
    """Programs may match on these."""

    RUNNING = "running"
    STOPPED = "stopped"
    # The app is kept up by `apply` alone.
    UNUSED = "unused"
    # The Lease may not be read.
    UNKNOWN = "unknown"


class LeaseSighting(Struct, frozen=True):
    # Empty if the Lease is free, or does not exist.
    holder: str = ""
    renewed_at: datetime | None = None
    duration_seconds: float = 0.0


class AppHealth(Struct, frozen=True):
    owner: Owner
    # None if there is none, or it is `unreadable`.
    state: AppState | None
    sync: SyncPresence
    # The last renewal of the Lease, if sync has stopped.
    stopped_at: datetime | None = None
    # Why the state could not be read.
    unreadable: str | None = None

    @property
    def is_sound(self) -> bool:
        """For `--strict`. What cannot be seen does not pass."""
        if self.unreadable or self.sync in (SyncPresence.STOPPED, SyncPresence.UNKNOWN):
            return False
        if not self.state:
            return self.sync is SyncPresence.UNUSED
        seen = self.state.seen
        is_stuck = seen is not None and seen.verdict not in (Verdict.LIVE, Verdict.ROLLING)
        return not is_stuck and not self.state.unreachable_since


def presence_of_sync(lease: LeaseSighting | None, state: AppState | None, now: datetime) -> SyncPresence:
    """A released Lease names nobody, so only the state says whether sync was the one to release it."""
    was_kept_by_sync = state is not None and state.kept_by is Keeper.SYNC
    if not lease:
        return SyncPresence.UNUSED if state and not was_kept_by_sync else SyncPresence.UNKNOWN
    if not lease.holder.startswith("sync@"):
        return SyncPresence.STOPPED if was_kept_by_sync else SyncPresence.UNUSED
    silence = (now - lease.renewed_at).total_seconds() if lease.renewed_at else float("inf")
    return SyncPresence.RUNNING if silence <= _DURATIONS_UNTIL_STALE * lease.duration_seconds else SyncPresence.STOPPED


def commit_that_decides(state: AppState, commit: str) -> CommitState | None:
    """The commit whose verdict is that of `commit`, which may be abbreviated. None until one that contains it is read.

    A commit that has been live stays so, whatever becomes of later ones.
    """
    seen, live = state.seen, state.live
    if not seen or seen.uncommitted or not seen.contains(commit):
        return None
    is_superseded = not seen.commit.startswith(commit)
    if is_superseded and live and not live.uncommitted and live.contains(commit):
        return live
    return seen
