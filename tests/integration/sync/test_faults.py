"""What could wedge, spin or mislead in a sync that runs for months."""

import json
import signal
from types import SimpleNamespace

from raysync.document import Revision
from raysync.engine.desired import Reading
from raysync.problems import errors_in
from raysync.spec.model import Desired
from raysync.sync.source_poller import SourcePoller
from tests.support.manifests import cluster, group
from tests.support.proxy import Reply, Stall
from tests.support.sync import fetch, logged, metric
from tests.support.waiting import eventually


def polls_pass(replica, number):
    start = metric(replica, "source_duration_seconds_count")
    eventually(lambda: metric(replica, "source_duration_seconds_count") >= start + number)


def test_a_commit_that_trips_a_fault_counts_as_invalid_until_the_next():
    good, bad, fixed = (SimpleNamespace(revision=Revision(name)) for name in ("good", "bad", "fixed"))

    def interpret(source):
        if source is bad:
            raise KeyError("a fault")
        return Reading(Desired(), source.revision)

    follower = SimpleNamespace(poll=iter([good, bad, None, fixed]).__next__, ancestors=lambda commit: ())
    tracker = SourcePoller(follower, interpret, 1, lambda *_: None)
    seen = []
    for _ in range(4):
        tracker._poll()
        reading = tracker.since(0)
        seen.append((reading.revision.commit, len(errors_in(reading.desired.problems))))
    assert seen == [("good", 0), ("bad", 1), ("bad", 1), ("fixed", 0)]


def test_a_leader_whose_watch_died_fails_its_probe_and_stops_leading(app, sync, proxy):
    sync.push(cluster())
    replica = sync.start("--log-format", "json")
    app.wait_ready(1)

    nonsense = Reply(200, json.dumps({"type": "ADDED", "object": {}}) + "\n")
    proxy.intercept = lambda request: nonsense if request.resource == "pods" and "watch" in request.query else None
    proxy.cut()
    proxy.restore()
    logged(replica, "lost the Lease, and stopped writing: the watch thread has ended")
    assert fetch(replica, "/healthz")[0] == 503
    assert metric(replica, "leader") == 0

    # The fixture takes any traceback for a failure, and this one is meant.
    replica.kill()
    (replica._directory / "err").write_text("")


def test_a_write_that_admission_undoes_is_not_repeated_in_a_hot_loop(app, sync, proxy, kube, namespace):
    sync.push(cluster())
    replica = sync.start()
    app.wait_ready(1)

    def undo(request):
        if (request.method, request.resource) == ("PATCH", "services"):
            return Reply(200, kube.get("services", "ray-head-svc", namespace))
        return None

    proxy.intercept = undo
    kube.patch("services", "ray-head-svc", namespace, {"spec": {"selector": {"edited": "yes"}}})
    eventually(lambda: sum(each.method == "PATCH" and each.resource == "services" for each in proxy.requests) >= 3)
    polls_pass(replica, 5)
    assert sum(each.method == "PATCH" and each.resource == "services" for each in proxy.requests) < 15

    proxy.intercept = None
    eventually(lambda: "edited" not in kube.get("services", "ray-head-svc", namespace)["spec"]["selector"])


def test_a_replica_that_is_cut_off_reports_no_success(app, sync, proxy):
    sync.push(cluster())
    replica = sync.start()
    eventually(lambda: metric(replica, "last_success_timestamp_seconds"))

    proxy.cut()
    eventually(lambda: fetch(replica, "/readyz")[0] == 503)
    polls_pass(replica, 2)
    last = metric(replica, "last_success_timestamp_seconds")
    polls_pass(replica, 2)
    assert metric(replica, "last_success_timestamp_seconds") == last


def test_a_leader_stopped_during_a_stalled_write_lets_the_lease_run_out(app, sync, proxy):
    sync.push(cluster(group(replicas=1)))
    replica = sync.start()
    app.wait_ready(2)
    holder = sync.holder()

    def stall(request):
        if (request.method, request.resource) == ("POST", "pods") and "dryRun" not in request.query:
            replica.send_signal(signal.SIGTERM)
            return Stall()
        return None

    proxy.intercept = stall
    sync.push(cluster(group(replicas=2)))
    assert "left to run out" in replica.wait().err
    assert sync.holder() == holder
