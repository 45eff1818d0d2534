"""How many tasks real Ray finishes while its workers are rolled with a surge. It needs a throwaway real cluster.

A job keeps two workers saturated with tasks that sleep for a second and are never retried. One window lasts from the
start of `apply --wait`, with `max-surge: 1`, until it has replaced both workers. The next is as long, and undisturbed.
"""

import os
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.measure import row, skipped
from tests.support.kube import Kube
from tests.support.real_cluster import Hello, fresh_namespace

WORK = "tasks finished during a roll with surge / undisturbed, on real Ray"
NEEDS = ("RAYSYNC_E2E_KUBECONFIG", "RAYSYNC_E2E_IMAGE")
TARGET = 0.85
MOST_RUNS = 2
TASK_SECONDS = 1


def measure(runs):
    if missing := [name for name in NEEDS if not os.environ.get(name)]:
        return skipped(WORK, f"{missing[0]} is not set")
    kubeconfig, image = (os.environ[name] for name in NEEDS)
    with (
        tempfile.TemporaryDirectory() as folder,
        fresh_namespace(kubeconfig, image, Path(folder)) as real,
        closing(Kube(kubeconfig)) as admin,
    ):
        hello = Hello(real, admin, raysync=None)
        hello.annotate("max-surge", "1")
        hello.up()
        hello.start_stream(TASK_SECONDS)
        rates = [windows(hello) for _ in range(min(runs, MOST_RUNS))]
        hello.end_job()
        tally = hello.tally()
    lost = len(tally["lost"])
    assert tally["finished"] + lost == tally["submitted"], tally
    rolled, undisturbed = map(statistics.median, zip(*rates, strict=True))
    ratio = rolled / undisturbed
    measured = f"{rolled:.3g} / {undisturbed:.3g} a second = {ratio:.2f}, {lost} of {tally['submitted']} lost"
    return row(WORK, measured, f"at least {TARGET}, none lost", ratio >= TARGET and not lost)


def windows(hello):
    """The tasks finished each second during one roll, and then during as long a time without one."""
    before = hello.workers()
    hello.edit_workers()
    rolled, seconds = rate_during(hello, hello.real.apply)
    after = hello.workers()
    assert (len(after), after & before) == (2, set()), "the roll did not replace both workers"
    undisturbed, _ = rate_during(hello, lambda: time.sleep(seconds))
    assert hello.workers() == after, "a worker was replaced in the undisturbed window"
    return rolled, undisturbed


def rate_during(hello, action):
    finished, started = hello.tally()["finished"], time.perf_counter()
    action()
    finished, seconds = hello.tally()["finished"] - finished, time.perf_counter() - started
    return finished / seconds, seconds
