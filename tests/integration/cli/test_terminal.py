"""On a terminal, apply asks first, and output has colour unless NO_COLOR is set."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

from tests.support.cli import ROOT
from tests.support.manifests import cluster, group, head


def on_terminal(app, words, answer="", meanwhile=lambda: None, **variables):
    ours, theirs = pty.openpty()
    environment = {"KUBECONFIG": str(app.raysync.kubeconfig), "PYTHONPATH": str(ROOT), "TERM": "xterm", **variables}
    command = [sys.executable, "-m", "raysync", *map(str, words)]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # Reading ends in EIO once the process has gone.
        while chunk := os.read(ours, 4096):
            shown += chunk
            if answer and b"? [y/N]" in shown:
                meanwhile()
                os.write(ours, answer.encode())
                answer = ""
    os.close(ours)
    return process.wait(), shown.decode()


def test_apply_asks_and_no_changes_nothing(app, proxy):
    app.write(cluster(group()))
    assert on_terminal(app, app.words("apply"), "\n")[0] == 1
    assert proxy.writes() == []

    code, shown = on_terminal(app, app.words("apply", "--wait"), "y\n")
    assert (code, "Applied: 3 pods created" in shown) == (0, True)
    assert f"context proxy, server {proxy.url}" in shown.partition("Apply?")[0].splitlines()[-1]


def test_a_worker_that_became_busy_while_the_question_stood_is_held(app, ray):
    before = app.up(cluster(group(replicas=1)))
    app.write(cluster(group(replicas=0)))

    def start_work():
        ray.actors = dict.fromkeys(app.uids("workers"), "Trainer")

    code, shown = on_terminal(app, app.words("apply", "--timeout", "1s"), "y\n", start_work)
    assert (code, "all idle" in shown, app.uids()) == (1, True, before)


def test_colour_is_for_terminals_without_no_color(app):
    words = app.write(cluster()).words("plan")
    assert "\x1b[" in on_terminal(app, words)[1]
    assert "\x1b" not in on_terminal(app, words, NO_COLOR="1")[1]


def test_the_spinner_never_waits_for_a_cluster_that_is_ready(app):
    def pulling(seconds):
        return group(annotations={"sandbox.raysync.dev/pull-seconds": seconds})

    app.write(cluster(pulling("2"), name="quick"), cluster(pulling("5"), name="slow"))
    code, shown = on_terminal(app, app.words("apply", "--yes", "--wait"))
    _, ready, afterwards = shown.partition("quick: 3 of 3 pods ready")
    assert (code, bool(ready)) == (0, True)
    assert "quick" not in afterwards


def test_a_job_that_began_while_the_question_stood_is_not_ended(app, ray, proxy):
    before = app.up(cluster(group()))
    app.write(cluster(group(), head=head(memory="2Gi")))
    proxy.clear()

    code, shown = on_terminal(app, app.words("apply", "--replace-head"), "y\n", lambda: ray.jobs.append("week-long"))
    assert (code, app.uids(), proxy.writes()) == (1, before, [])
    assert "would now end a job that the plan did not show" in shown
