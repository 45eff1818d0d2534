"""The fleet that the browser tests share: real Git, a real sync and `raysync ui`, with simulated pods and work."""

import re
from contextlib import ExitStack, closing, contextmanager

from raysync.sandbox.lifecycle import PULL_SECONDS
from raysync.sandbox.ray import ACTOR, JOB, TASK
from tests.support.app import App
from tests.support.cli import Raysync
from tests.support.control_plane import started_control_plane
from tests.support.git import GitRepo
from tests.support.manifests import as_yaml, cluster, group, head
from tests.support.operator import StandInOperator
from tests.support.sync import PATIENT, logged
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, make_child, make_serving, service, set_status

NAMESPACE = "ml"
MARKUP = "</pre></title>\"'><script>document.title='ran'</script><img src=x onerror=alert(1)>{{7*7}}"
HOSTILE_SUBJECT = f"Fix {MARKUP}"
HOSTILE_EVENT = f"no scale-up {MARKUP} {'x' * 150}"


class Fleet:
    """Tests run in any order, so one that changes a cluster has that cluster to itself."""

    def __init__(self, control_plane, raysync, repo):
        self.sandbox, self.kube = control_plane
        self.raysync, self.repo = raysync, repo
        self.url = None

    def push(self, subject, *documents):
        return self.repo.commit({f"{each['metadata']['name']}.yaml": as_yaml(each) for each in documents}, subject)

    def pods(self, name, node_type="worker"):
        return self.kube.pods(NAMESPACE, f"ray.io/cluster={name},ray.io/node-type={node_type}")

    def set_work(self, pod, kind, name):
        """A name of None ends the work."""
        self.kube.patch("pods", pod["metadata"]["name"], NAMESPACE, {"metadata": {"annotations": {kind: name}}})

    def serve(self, *flags, listen="127.0.0.1:0", kubeconfig=None):
        """Starts a `raysync ui`, and returns it with its URL."""
        run = self.raysync.start("ui", "--listen", listen, *flags, env=kubeconfig and {"KUBECONFIG": kubeconfig})
        eventually(lambda: "http://" in run.out or not run.running, timeout=60)
        assert run.running, run.err
        return run, re.search(r"http://\S+", run.out)[0]


@contextmanager
def running_fleet(directory):
    with ExitStack() as stack:
        control_plane = stack.enter_context(started_control_plane(with_crds=True, events=True, ray=True))
        raysync = stack.enter_context(closing(Raysync(control_plane.sandbox.kubeconfig, directory)))
        fleet = Fleet(control_plane, raysync, GitRepo(directory / "repo"))
        for name in (NAMESPACE, "lab"):
            fleet.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        stack.callback(StandInOperator(fleet.kube, NAMESPACE).stop)
        sync = _start_clusters(fleet)
        _, fleet.url = fleet.serve("-A", "--state-namespace", NAMESPACE)
        _start_workloads(App(raysync, fleet.kube, NAMESPACE, directory))
        _make_trouble(fleet, sync)
        yield fleet


def _start_clusters(fleet):
    fleet.push(
        "Add the clusters",
        cluster(group(annotations={PULL_SECONDS: "1"}), name="healthy"),
        cluster(group(replicas=4), name="held"),
        cluster(group(), name="blocked"),
        cluster(group(replicas=4), name="to-roll"),
        cluster(group(), name="to-approve"),
        cluster(group(replicas=1), name="notebooks", namespace="lab"),
        service(),
        job(),
    )
    scope = ["-n", NAMESPACE, "--allow-namespace", "lab", "--driver", "direct", *MANAGE]
    sync = fleet.raysync.start(
        "sync", fleet.repo.url, *scope, "--interval", "0.3s", "--listen", "127.0.0.1:0", *PATIENT
    )
    eventually(lambda: len(fleet.kube.pods(NAMESPACE)) == 19 or not sync.running, timeout=90)
    assert sync.running, sync.err
    return sync


def _start_workloads(app):
    """Writes what the operator would."""
    eventually(lambda: app.kube.list("rayservices", NAMESPACE) and app.kube.list("rayjobs", NAMESPACE))
    make_serving(app)
    make_child(app, "RayJob", "train")
    names = {"jobId": "train-1", "rayClusterName": "train-abcde"}
    set_status(app, "RayJob", "train", jobDeploymentStatus="Running", jobStatus="RUNNING", **names)
    app.wait_ready(23)


def _make_trouble(fleet, sync):
    with_actor, with_task, *_ = fleet.pods("held")
    fleet.set_work(with_actor, ACTOR, "Trainer")
    fleet.set_work(with_task, TASK, "preprocess")
    fleet.set_work(fleet.pods("blocked", "head")[0], JOB, "nightly: python etl.py")
    fleet.push(
        HOSTILE_SUBJECT,
        cluster(group(replicas=4, memory="2Gi"), name="held"),
        cluster(group(), name="blocked", head=head(memory="2Gi")),
        cluster(group(replicas=1, nodeSelector={"pool": "h100"}), name="broken"),
    )
    (pending,) = eventually(lambda: fleet.pods("broken"))
    subject = {"kind": "Pod", **{key: pending["metadata"][key] for key in ("name", "namespace", "uid")}}
    event = {"metadata": {"name": "hostile"}, "involvedObject": subject, "reason": "NotTriggerScaleUp"}
    fleet.kube.create({"apiVersion": "v1", "kind": "Event", "message": HOSTILE_EVENT, **event}, NAMESPACE)
    fleet.raysync("pause", "lab/notebooks", "--state-namespace", NAMESPACE)
    logged(sync, "asked Ray to cordon")
