"""Workers that fail because their head went away. The captured restart is edited to show the other ways to lose it."""

from datetime import timedelta

import pytest

from raysync.spec.model import HEAD
from tests.support.replay import last


def set_condition(pod, name, status, since):
    condition = next(each for each in pod["status"]["conditions"] if each["type"] == name)
    condition.update(status=status, lastTransitionTime=since)


def scene(run, *, head_ready=-300, replaced=True, fault_tolerant=False, exit_code=1):
    """The head started 320 s ago. The worker is backing off after its fourth run, whose start and end are `run`."""
    frame = last("head-restart").later(1000)
    head, worker = frame.pod(HEAD), frame.pod("workers")

    def at(seconds):
        return f"{frame.time + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"

    (status,) = head["status"]["containerStatuses"]
    status.update(state={"running": {"startedAt": at(-320)}}, ready=head_ready is not None)
    set_condition(head, "Ready", str(head_ready is not None), at(head_ready or -320))
    if replaced:
        head["metadata"]["creationTimestamp"] = at(-321)
        status.update(restartCount=0, lastState={})
    ended = {"exitCode": exit_code, "reason": "Error", "startedAt": at(run[0]), "finishedAt": at(run[1])}
    worker["status"]["containerStatuses"][0].update(
        state={"waiting": {"reason": "CrashLoopBackOff"}}, lastState={"terminated": ended}, ready=False, restartCount=4
    )
    set_condition(worker, "Ready", "False", at(-600))
    if fault_tolerant:
        frame.objects["record"]["ray"]["manifest"]["spec"]["gcsFaultToleranceOptions"] = {"redisAddress": "redis:6379"}
    return frame


def of_workers(frame):
    return [(each.code, each.final) for each in frame.health().causes if "workers" in each.groups]


@pytest.mark.parametrize("fault_tolerant", [False, True])
@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize("run", [(-400, -340), (-400, -260), (-310, -290)], ids=["before", "across", "while-starting"])
def test_a_worker_whose_last_run_began_before_its_new_head_was_up_has_not_crashed(run, replaced, fault_tolerant):
    cause = scene(run, replaced=replaced, fault_tolerant=fault_tolerant).cause()
    assert (cause.code, cause.final) == ("not-joined", False)
    assert f"lost its head, which {'was replaced' if replaced else 'has restarted'}" in cause.summary


@pytest.mark.parametrize("exit_code", [1, 137])
def test_while_the_new_head_starts_a_worker_that_died_without_a_word_only_waits_for_it(exit_code):
    cause = scene((-400, -340), head_ready=None, exit_code=exit_code).cause()
    assert (cause.groups, cause.waiting) == ((HEAD,), 1)


def test_a_worker_that_goes_on_crashing_under_the_new_head_has_crashed():
    assert of_workers(scene((-290, -285))) == [("crash", False)]
    assert of_workers(scene((-20, -15))) == [("crash", True)]


def test_a_worker_that_rode_out_a_new_head_and_fails_much_later_has_crashed():
    assert [code for code, _ in of_workers(scene((-400, -15), fault_tolerant=True))] == ["crash"]
