"""How much an open page may ask."""

import pytest

from raysync.engine import lookups
from raysync.engine.answer_cache import AnswerCache
from raysync.plan.lookups import Forbidden
from raysync.spec.model import Key
from raysync.state.drain import Raylet, RayletState
from raysync.state.pod import Pod
from raysync.status.fleet.look import LookMemory, _SparingLookups
from raysync.status.fleet.pace import Pace


@pytest.mark.parametrize(
    ("took", "has_changed", "rest"),
    [(0.125, False, 5), (0.125, True, 2), (3, False, 60), (3, True, 30), (20, False, 120)],
)
def test_the_rest_is_in_proportion_to_how_long_a_visit_took(took, has_changed, rest):
    pace = Pace(has_changed=has_changed)
    pace.end(100 - took, 100)
    assert pace.due_at == 100 + rest


def test_the_timeline_is_drawn_at_first_after_a_change_and_otherwise_rarely():
    pace = Pace()
    assert pace.begin(0)
    pace.timeline_at = 0
    assert [pace.begin(now) for now in (5, 119, 120)] == [False, False, True]
    pace.timeline_at, pace.has_changed = 120, True
    # The first of these fails to draw it.
    assert [pace.begin(now) for now in (130, 135)] == [True, True]


def test_what_was_denied_is_not_asked_again():
    memory, asked = LookMemory(), []

    def deny():
        asked.append(True)
        raise Forbidden

    for _ in range(2):
        with pytest.raises(Forbidden):
            memory.unless_denied("events", deny)
    assert (len(asked), memory.unless_denied("nodes", lambda: "listed")) == (1, "listed")


def test_a_look_enters_only_a_few_pods_and_the_next_goes_on_with_others(monkeypatch):
    class Client:
        concurrency = 1

    entered = []
    monkeypatch.setattr(
        lookups, "look_at_raylet", lambda _, pod: entered.append(pod.uid) or Raylet(RayletState.RUNNING, pod.uid)
    )
    pods = [Pod(str(number), str(number), Key("ml", "ray"), "workers", "hash") for number in range(1000)]
    memory = LookMemory()
    for total in (8, 16):
        found = _SparingLookups(Client(), AnswerCache(), memory).raylets(pods, 60)
        assert (len(found), len(entered), sum(bool(each.node_id) for each in found.values())) == (1000, total, total)
