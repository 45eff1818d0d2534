from datetime import UTC, datetime, timedelta

import pytest

from raysync.spec import Key
from raysync.state.kinds import RAYCLUSTER
from raysync.state.raycluster import neglect
from raysync.state.snapshot import Object, Snapshot

CREATED = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("seconds", "neighbour", "blamed"),
    [
        (5, {}, False),
        (60, {}, True),
        (60, {"status": {"state": "ready"}}, False),
        (900, {"status": {"state": "ready"}}, True),
    ],
)
def test_an_operator_that_is_working_through_a_fleet_is_not_called_absent(seconds, neighbour, blamed):
    snapshot = Snapshot()
    for name, rest in (("last", {}), ("first", neighbour)):
        body = {"metadata": {"name": name, "creationTimestamp": CREATED.isoformat()}, **rest}
        snapshot.put(RAYCLUSTER, Key("ml", name), Object(body, name, 1))
    assert bool(neglect(snapshot.observe(Key("ml", "last")), CREATED + timedelta(seconds=seconds))) == blamed
