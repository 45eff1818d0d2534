"""raysync.dev/protect-work against real evictions and the real `kubectl drain`, on nodes that no other test uses."""

import re
import subprocess

import pytest

from raysync.sandbox import Node
from tests.support.app import App
from tests.support.cli import ROOT
from tests.support.control_plane import started_control_plane
from tests.support.kube import KubeError
from tests.support.manifests import cluster, group, head
from tests.support.operator import RealOperator, StandInOperator, skip_before
from tests.support.proxy import Reply
from tests.support.sync import logged, some_time_passes
from tests.support.waiting import eventually

NODES = ("old", "new")
PROTECTED = {"raysync.dev/protect-work": "true"}
MARKS = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
BUDGETS = "poddisruptionbudgets"
DIRECT_ONLY = pytest.mark.parametrize("app", ["direct"], indirect=True)


@pytest.fixture(scope="module")
def control_plane():
    with started_control_plane(with_crds=True, nodes=[Node(name) for name in NODES]) as running:
        yield running


@pytest.fixture(params=["direct", "stand-in", "real"])
def app(request, raysync, sandbox, kube, namespace, tmp_path):
    """Its first pods land on the node "old"."""
    cordon(kube, "old", False)
    cordon(kube, "new")
    operator = None
    if request.param == "real":
        operator = RealOperator(sandbox.kubeconfig, namespace, tmp_path / "operator.log")
    elif request.param == "stand-in":
        operator = StandInOperator(kube, namespace)
    yield App(raysync, kube, namespace, tmp_path, driver="kuberay" if operator else "direct")
    if operator:
        operator.stop()


def cordon(kube, node, unschedulable=True):
    kube.patch("nodes", node, None, {"spec": {"unschedulable": unschedulable}})


def kubectl(sandbox, *words):
    options = ["--kubeconfig", sandbox.kubeconfig, "--cache-dir", sandbox.directory / "cache"]
    return [sandbox.bin_dir / "kubectl", *options, *words]


def budget(app):
    return app.kube.get(BUDGETS, "ray-raysync", app.namespace)


def evictable(app):
    """The pods whose eviction the API server would accept."""
    if budget(app):
        # Until its controller has seen a budget, every eviction is refused whatever the budget says.
        eventually(lambda: (live := budget(app))["status"].get("observedGeneration") == live["metadata"]["generation"])
    accepted = set()
    for name in app.uids():
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        try:
            app.kube.request("POST", f"/api/v1/namespaces/{app.namespace}/pods/{name}/eviction?dryRun=All", eviction)
            accepted.add(name)
        except KubeError as error:
            if error.status != 429:
                raise
    return accepted


def marks(app, group=None):
    annotations = (pod["metadata"].get("annotations", {}) for pod in app.pods(group))
    return [{key: each[key] for key in MARKS if key in each} for each in annotations]


def denying(resource, *methods, others=lambda request: None):
    def intercept(request):
        if request.resource != resource or request.method not in methods:
            return others(request)
        message = f'{resource} is forbidden: User "someone" cannot do that'
        return Reply(403, {"kind": "Status", "message": message})

    return intercept


def test_kubectl_drain_waits_for_the_work_and_then_succeeds(app, sync, ray, sandbox, kube, namespace, tmp_path):
    sync.push(cluster(group(), annotations=PROTECTED))
    replica = sync.start()
    app.wait_ready(3)
    eventually(lambda: marks(app) == [MARKS] * 3)
    assert evictable(app) == set()
    before, (busy, idle), (head_name,) = app.uids(), sorted(app.uids("workers")), app.uids("headgroup")
    ray.actors = {busy: "Trainer"}

    cordon(kube, "new", False)
    log = tmp_path / "drain.log"
    with log.open("w") as output:
        command = kubectl(sandbox, "drain", "old", "--force", "--delete-emptydir-data", "--timeout=90s")
        drain = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        eventually(lambda: before[idle] not in app.uids().values())
        logged(replica, f"its eviction waits for 1 worker to drain ({busy})")
        eventually(lambda: "disruption budget" in log.read_text())
        assert (drain.poll(), app.uids()[busy], app.uids()[head_name]) == (None, before[busy], before[head_name])
        ray.actors = {}
        assert drain.wait(90) == 0, log.read_text()
    finally:
        drain.kill()
    app.wait_ready(3)
    assert {pod["spec"]["nodeName"] for pod in app.pods()} == {"new"}
    eventually(lambda: marks(app) == [MARKS] * 3)
    assert evictable(app) == set()


@DIRECT_ONLY
def test_the_head_is_evictable_only_while_its_node_is_cordoned_and_no_job_runs(app, sync, ray, kube, proxy):
    sync.push(cluster(annotations=PROTECTED))
    replica = sync.start()
    app.wait_ready(1)
    ray.jobs = ["nightly"]
    cordon(kube, "old")
    logged(replica, "waits for the end of 1 running job")
    assert evictable(app) == set()
    for jobs, expected in (([], [{}]), (["late"], [MARKS]), ([], [{}])):
        ray.jobs = jobs
        eventually(lambda expected=expected: marks(app) == expected)
        assert bool(evictable(app)) == (not jobs)

    cordon(kube, "old", False)
    eventually(lambda: not evictable(app))
    some_time_passes(proxy)
    proxy.clear()
    some_time_passes(proxy, renewals=12)
    assert {each.resource for each in proxy.requests} <= {"leases", "events"}


def test_switching_on_and_off_restarts_no_pod_and_keeps_a_users_marks(app, proxy):
    theirs = {"karpenter.sh/do-not-disrupt": "false"}
    if app.driver == "kuberay":
        skip_before((1, 6))
    recreate = {"upgradeStrategy": {"type": "Recreate"}} if app.driver == "kuberay" else {}

    def manifest(annotations=None):
        return cluster(group(), head=head(annotations=theirs), annotations=annotations, **recreate)

    before = app.up(manifest())
    app.plan()
    assert not [
        each
        for each in proxy.requests
        if each.resource == BUDGETS or (each.resource, "watch" in each.query) == ("nodes", True)
    ]

    shown = app.write(manifest(PROTECTED)).plan().out
    assert "PodDisruptionBudget ray-raysync created" in shown
    assert "marking 3 pods" in shown
    app.apply("--wait")
    assert (marks(app, "workers"), marks(app, "headgroup"), evictable(app)) == ([MARKS] * 2, [MARKS | theirs], set())
    proxy.clear()
    app.apply()
    assert proxy.writes() == []

    assert "PodDisruptionBudget ray-raysync deleted" in app.write(manifest()).apply("--wait").out
    assert (marks(app, "workers"), marks(app, "headgroup"), evictable(app)) == ([{}] * 2, [theirs], set(before))
    assert app.uids() == before
    proxy.clear()
    assert not app.planned()["changed"]
    assert not {each.resource for each in proxy.requests} & {BUDGETS, "nodes"}


@DIRECT_ONLY
def test_sync_puts_back_a_budget_that_was_edited_or_deleted(app, sync, kube, namespace):
    sync.push(cluster(group(), annotations=PROTECTED))
    sync.start()
    app.wait_ready(3)
    spec = budget(app)["spec"]
    edit = {"minAvailable": None, "maxUnavailable": 5, "selector": {"matchLabels": {"other": "pods"}}}
    kube.patch(BUDGETS, "ray-raysync", namespace, {"spec": edit | {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})
    eventually(lambda: budget(app)["spec"] == spec)
    kube.delete(BUDGETS, "ray-raysync", namespace)
    assert eventually(lambda: budget(app))["spec"] == spec


@DIRECT_ONLY
def test_somebody_elses_budget_of_that_name_is_left_alone(app, kube, namespace):
    theirs = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "ray-raysync"}}
    spec = kube.create(theirs | {"spec": {"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}}}, namespace)[
        "spec"
    ]
    assert "is somebody else's" in app.write(cluster(annotations=PROTECTED)).apply("--adopt").out
    app.write(cluster()).apply()
    assert (budget(app)["spec"], budget(app)["metadata"].get("labels")) == (spec, None)


def test_releasing_and_pruning_leave_nothing_that_blocks_a_drain(app):
    before = app.up(cluster(group(), annotations=PROTECTED))
    app.raysync("release", "ray")
    assert (budget(app), marks(app), evictable(app)) == (None, [{}] * 3, set(before))
    assert app.up(cluster(group(), annotations=PROTECTED), flags=["--adopt"]) == before
    assert evictable(app) == set()
    assert (
        "PodDisruptionBudget ray-raysync deleted"
        in app.write("").apply("--prune", "--allow-empty", "--app", "default").out
    )
    assert (budget(app), app.record()) == (None, None)


@DIRECT_ONLY
@pytest.mark.parametrize("methods", [("GET", "POST"), ("POST",)], ids=["none", "read-only"])
def test_without_rights_on_budgets_the_cluster_is_made_with_a_warning(app, proxy, methods):
    proxy.intercept = denying(BUDGETS, *methods)
    run = app.write(cluster(group(), annotations=PROTECTED)).apply("--wait")
    assert re.search("no permission to keep a PodDisruptionBudget|without a PodDisruptionBudget", run.out + run.err)
    assert (budget(app), marks(app)) == (None, [MARKS] * 3)


@DIRECT_ONLY
def test_a_role_that_may_list_nodes_but_not_watch_them_still_sees_a_cordon(app, sync, ray, proxy, kube):
    refuse = denying("nodes", "GET", others=ray)
    proxy.intercept = lambda request: refuse(request) if "watch" in request.query else ray(request)
    sync.push(cluster(group(), annotations=PROTECTED))
    sync.start()
    app.wait_ready(3)
    cordon(kube, "new", False)
    cordon(kube, "old")
    eventually(lambda: [pod["spec"].get("nodeName") for pod in app.pods("workers")] == ["new"] * 2, timeout=60)


@DIRECT_ONLY
def test_the_documented_commands_clear_what_a_stopped_sync_leaves(app, sandbox, namespace):
    before = app.up(cluster(group(), annotations=PROTECTED))
    script = re.search(
        r"```\n(kubectl delete .*?)```", (ROOT / "docs/reference/node-maintenance.md").read_text(), re.DOTALL
    )[1]
    for line in script.replace("\\\n", "").replace("-n ml", f"-n {namespace}").replace("training", "ray").splitlines():
        subprocess.run(kubectl(sandbox, *line.split()[1:]), check=True, capture_output=True)
    assert (marks(app), evictable(app)) == ([{}] * 3, set(before))
