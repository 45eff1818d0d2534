"""A real webhook's refusal quotes a secret with no name beside it, and nothing that raysync shows repeats it."""

import json
import threading

from tests.support.manifests import cluster, group
from tests.support.sync import logged
from tests.support.waiting import eventually
from tests.support.webhook import judging_creates

SECRET = "correct-horse"
MASKED = "the value *** is too weak"


def with_a_secret():
    workers = group(replicas=1)
    workers["template"]["spec"]["containers"][0]["env"] = [{"name": "DB_PASS", "value": SECRET}]
    return cluster(workers)


def quoting(request):
    return f"the value {SECRET} is too weak" if SECRET in json.dumps(request["object"]) else None


def test_a_plan_hides_the_secret_that_a_refused_dry_run_quotes(app, sandbox):
    app.write(with_a_secret())
    with judging_creates(sandbox, app.kube, app.namespace, "pods", quoting):
        for form in ("text", "json", "markdown"):
            ran = app.plan("-o", form, expect=None)
            shown = (ran.out + ran.err).replace("\\*", "*")
            assert MASKED in shown
            assert SECRET not in shown


def test_logs_events_and_status_hide_the_secret_that_a_refused_create_quotes(app, sync, sandbox, raysync):
    def events():
        return json.dumps(app.kube.list("events", app.namespace))

    def refusing(request):
        # Sync's dry run passes, so that it comes to a create. Later that of status is refused.
        return quoting(request) if not request["dryRun"] or has_tried.is_set() else None

    has_tried = threading.Event()
    with judging_creates(sandbox, app.kube, app.namespace, "pods", refusing):
        sync.push(with_a_secret())
        replica = sync.start()
        logged(replica, MASKED)
        eventually(lambda: MASKED in events())
        has_tried.set()
        status = raysync("status", "-o", "json", expect=None).out
    assert MASKED in status
    assert SECRET not in replica.err + events() + status
