"""The timeline of captured starts, and of slower ones constructed from them."""

from copy import deepcopy
from datetime import datetime, timedelta

import pytest

from raysync.health.model import Phase, Status
from raysync.report.health_text import status_lines
from raysync.spec.model import HEAD
from tests.support.replay import frames, last


def started(scene="direct-start"):
    return frames(scene)[-2]


def shifted(value, seconds):
    if isinstance(value, dict):
        return {key: shifted(item, seconds) for key, item in value.items()}
    if isinstance(value, list):
        return [shifted(item, seconds) for item in value]
    if isinstance(value, str) and value[:2] == "20" and value.endswith("Z"):
        return f"{datetime.fromisoformat(value) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"
    return value


def with_workers(frame, delays, created_late=False):
    """Copies of the first worker that each got their node so many seconds later."""
    model, events = frame.pod("workers"), list(frame.objects["events"].values())
    frame.objects["pods"] = {"ray-head": frame.pod(HEAD)}
    for delay in delays:
        pod, name = shifted(model, delay), f"after-{delay}"
        pod["metadata"] = {**(pod if created_late else model)["metadata"], "name": name, "uid": name}
        frame.objects["pods"][name] = pod
        for number, event in enumerate(deepcopy(events)):
            if event["involvedObject"]["uid"] == model["metadata"]["uid"]:
                event["involvedObject"]["uid"] = name
                frame.objects["events"][f"{name}-{number}"] = shifted(event, delay)
    return frame.later(max(delays))


def timeline(frame):
    return frame.health(timeline=True).timeline


@pytest.mark.parametrize("scene", ["direct-start", "operator-start"])
def test_a_real_start_is_covered_without_gaps_and_only_workers_wait_for_the_head(scene):
    drawn = timeline(started(scene))
    assert [(row.group, row.rank) for row in drawn.rows] == [(HEAD, ""), ("workers", "median"), ("workers", "slowest")]
    for row in drawn.rows:
        assert [span.start for span in row.spans[1:]] == [span.end for span in row.spans[:-1]]
        assert (row.ready, row.spans[-1].phase) == (True, Phase.START)
        assert bool(row.seconds(Phase.HEAD)) == (row.group != HEAD)
    assert drawn.notes == ()


def test_a_large_group_shows_its_median_and_slowest_and_the_critical_path_clears_the_head():
    drawn = timeline(with_workers(started(), [30, 660, 120, 5, 300]))
    assert [(row.rank, row.pod) for row in drawn.rows[1:]] == [("median", "after-120"), ("slowest", "after-660")]
    assert drawn.critical_path == "group workers waited 11 min for nodes; the head was ready after 14 s"


def test_the_text_draws_every_row_on_one_axis():
    frame = with_workers(started(), [330, 660])
    lines = map(str, status_lines(Status(frame.time, (frame.health(timeline=True),))))
    head, median, slowest = (line.split("|")[1] for line in lines if line.count("|") == 2)
    assert [len(bar.rstrip()) for bar in (head, median, slowest)] == [1, 25, 50]
    assert slowest.count(".") == 49


def test_a_slow_pull_is_taken_from_events():
    frame = started()
    scheduled = [each for each in frame.pod("workers")["status"]["conditions"] if each["type"] == "PodScheduled"]
    status = with_workers(frame, [300]).pod("workers")["status"]
    status["conditions"] = scheduled + [each for each in status["conditions"] if each["type"] == "Ready"]
    assert timeline(frame).critical_path.startswith("group workers spent 5 min pulling its image")


def test_with_expired_events_it_goes_by_conditions_and_says_so():
    frame = with_workers(started(), [660])
    before = timeline(frame)
    frame.objects["events"].clear()
    after = timeline(frame)
    assert [row.end for row in after.rows] == [row.end for row in before.rows]
    assert after.critical_path == before.critical_path
    assert "Events have expired" in after.notes[0]


def test_of_pods_that_are_not_ready_the_one_with_most_to_do_is_the_critical_path():
    assert timeline(last("workers", "crash", "no-image", "selector")).critical_path.startswith("group selector")


def test_a_pod_healed_days_later_does_not_stretch_the_axis():
    drawn = timeline(with_workers(started(), [0, 200_000], created_late=True))
    assert drawn.length == 14
    assert "came later (1)" in drawn.notes[0]


def test_a_pod_that_restarted_does_not_speak_for_its_group():
    frame = with_workers(started(), [0, 200_000])
    frame.objects["pods"]["after-200000"]["status"]["containerStatuses"][0]["restartCount"] = 1
    assert timeline(frame).length == 14


@pytest.mark.parametrize(
    ("scene", "group", "words"),
    [
        ("workers", "gpu", ("group gpu waited", "for nodes so far")),
        ("workers", "no-image", ("pulling its image so far",)),
        ("workers", "configmap", ("starting Ray so far",)),
        ("direct-joining", "dns", ("for the head so far; the head was ready after",)),
        ("head-crash", "workers", ("the head spent", "starting Ray so far")),
    ],
)
def test_a_start_that_is_stuck_runs_until_now(scene, group, words):
    path = timeline(last(scene, group)).critical_path
    assert all(each in path for each in words), path
