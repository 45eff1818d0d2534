"""Keeps a spec just before its record is overwritten. A crash in between only keeps it again."""

import logging

from raysync.kube.client import MERGE_PATCH, Client, Guard
from raysync.kube.errors import LeaseLost
from raysync.problems import Failure
from raysync.state.earlier_specs import (
    NewerFormat,
    Replaced,
    earlier_specs_from,
    earlier_specs_key,
    earlier_specs_secret,
    with_replaced,
)
from raysync.state.kinds import SECRET

log = logging.getLogger(__name__)


def keep_spec(client: Client, replaced: Replaced, guard: Guard) -> None:
    """Raises only LeaseLost: a change goes ahead even if it could not be rolled back."""
    try:
        _keep(client, replaced, guard)
    except LeaseLost:
        raise
    except Failure as failure:
        log.warning("the earlier spec of %s is not kept for a rollback: %s", replaced.record.key, failure)
    except NewerFormat:
        log.warning("the earlier spec of %s is not kept: a later raysync wrote the others", replaced.record.key)


def _keep(client: Client, replaced: Replaced, guard: Guard) -> None:
    key = earlier_specs_key(replaced.record)
    live = client.get(SECRET, *key)
    kept = earlier_specs_from(live, replaced.record)
    secret = earlier_specs_secret(replaced.record, with_replaced(kept, replaced))
    if not live:
        client.request("POST", SECRET.path(key.namespace), secret, guard=guard)
    elif live.get("data") != secret["data"]:
        client.request("PATCH", SECRET.path(*key), secret, headers={"Content-Type": MERGE_PATCH}, guard=guard)
