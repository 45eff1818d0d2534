"""A job runs at most once, whatever happens at any write. The test plays an operator with a TTL of zero."""

from contextlib import closing
from itertools import count

import pytest

from raysync.merge_patch import patched
from raysync.state.rayjob import run_in
from raysync.state.workload_record import workload_record_from
from tests.integration.faults.forking import Forker
from tests.integration.faults.writes import is_write
from tests.support.proxy import Drop, DropReply, Reply, Stall
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, live_workload, set_status, workload_record

CREATE = ("POST", "rayjobs")


@pytest.fixture(scope="module")
def forker(tmp_path_factory):
    with closing(Forker(tmp_path_factory.mktemp("forker"))) as running:
        yield running


@pytest.fixture
def apply(app, proxy, forker):
    def run(manifest, intercept=None, *flags):
        """Each job is an app of its own."""
        name = manifest["metadata"]["name"]
        proxy.intercept = intercept
        # An apply stays some seconds for a sign of the operator, unless the job names another controller.
        manifest = patched(manifest, {"spec": {"managedBy": "kueue.x-k8s.io/multikueue"}})
        words = app.write(manifest).words("apply", "--yes", "--timeout", "20s", "--app", name, *MANAGE, *flags)
        result = forker.run(words, {"KUBECONFIG": proxy.kubeconfig})
        proxy.intercept = None
        if app.kube.get("leases", f"raysync-{name}", app.namespace):
            app.kube.delete("leases", f"raysync-{name}", app.namespace)
        return result

    return run


class AtNthWrite:
    def __init__(self, number, act):
        self._left, self._act, self.hit = number, act, None

    def __call__(self, request):
        if is_write(request) and request.resource != "leases":
            self._left -= 1
            if self._left == 0:
                self.hit = request
                return self._act()
        return None


def at_create(action):
    return lambda request: action if is_write(request) and (request.method, request.resource) == CREATE else None


def run_and_vanish(app, name, entrypoint):
    """How many runs of that entrypoint it made."""
    live = live_workload(app, "RayJob", name)
    if not live or live["spec"].get("suspend") or live["spec"]["entrypoint"] != entrypoint:
        return 0
    app.kube.delete("rayjobs", name, app.namespace)
    return 1


@pytest.mark.parametrize("is_edit", [False, True], ids=["new", "edit"])
@pytest.mark.parametrize("can_be_held", [True, False], ids=["held", "not-held"])
def test_a_crash_after_any_write_never_runs_a_job_twice(app, apply, forker, can_be_held, is_edit):
    missed = []
    for number in count(1):
        name = f"job{number}"
        if is_edit:
            assert apply(job(name=name, entrypoint="old", shutdownAfterJobFinishes=can_be_held)).code == 0
            set_status(app, "RayJob", name, jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
        manifest = job(name=name, entrypoint="new", shutdownAfterJobFinishes=can_be_held)
        apply(manifest, crash := AtNthWrite(number, forker.kill))
        if not crash.hit:
            break
        eventually(lambda hit=crash.hit: hit.status)
        runs = run_and_vanish(app, name, "new")
        assert apply(manifest).code == 0
        if not runs and run_and_vanish(app, name, "new"):
            runs = 1
            assert apply(manifest).code == 0
        assert not live_workload(app, "RayJob", name), f"it was created again after a crash at write {number}"
        if not runs:
            missed.append(crash.hit.resource)
            assert "raysync rerun" in apply(manifest, None, "--wait").err
    assert number > 3
    # The one write after which nobody can tell is the record of the intent.
    assert missed == ([] if can_be_held else ["secrets"])


def test_a_create_that_the_server_refuses_is_made_by_the_next_apply(app, apply):
    assert apply(job(), at_create(Reply(403))).code == 1
    assert apply(job()).code == 0
    assert live_workload(app, "RayJob", "train")


def test_a_create_that_was_never_sent_is_made_after_all(app, apply):
    assert apply(job(), AtNthWrite(1, DropReply)).code == 0
    assert live_workload(app, "RayJob", "train")


def test_a_create_without_an_answer_is_not_sent_again(app, apply, proxy):
    failed = apply(job(), at_create(Drop), "--wait")
    assert (failed.code, "raysync rerun" in failed.err) == (1, True), failed.err
    assert [(each.method, each.resource) for each in proxy.writes()].count(CREATE) == 1


def test_a_create_whose_answer_is_lost_is_recognised_before_the_watch_shows_it(app, apply):
    def intercept(request):
        return Stall if request.resource == "rayjobs" and "watch" in request.query else at_create(DropReply)(request)

    first = apply(job(), intercept)
    assert (first.code, "unknown" in first.out + first.err) == (0, False), first.err
    assert run_in(workload_record_from(workload_record(app, "RayJob", "train")).memory).uid
    set_status(app, "RayJob", "train", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    assert apply(job(), None, "--wait").code == 0
