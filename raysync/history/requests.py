"""How a command leaves an entry for what a person asked of one workload."""

from collections.abc import Sequence

from raysync.history.store import leave_entries
from raysync.kube.client import Client
from raysync.kube.user import who_am_i
from raysync.state.history import Entry, EntryKind
from raysync.state.labels import Owner
from raysync.status.names import Named


def note_request(
    client: Client,
    owner: Owner,
    kind: EntryKind,
    named: Named,
    summary: str,
    *,
    details: Sequence[str] = (),
    by: str | None = None,
) -> None:
    """Call it once the request is stored. It never raises. Pass `by` if `who_am_i` has been asked already."""
    leave_entries(client, owner, Entry(kind, summary, (named.full_name,), by or who_am_i(client), tuple(details)))
