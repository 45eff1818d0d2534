"""Has this raysync store one of everything, and keeps that as fixtures.

Run it as a module once for each release that adds to a stored format, with a new folder such as
tests/fixtures/release-0.3. The folders of earlier releases are never written again.
"""

import json
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.app import App
from tests.support.cli import Raysync
from tests.support.companions import ingress
from tests.support.config import config_map, reading, restarting, secret
from tests.support.control_plane import started_control_plane
from tests.support.git import GitRepo
from tests.support.gitops import as_files
from tests.support.kuberay import create_by_hand, is_write, killed_after
from tests.support.manifests import cluster, group, head
from tests.support.operator import StandInOperator
from tests.support.proxy import Proxy
from tests.support.ray import FakeRay
from tests.support.sync import PATIENT, Syncing, logged
from tests.support.waiting import eventually
from tests.support.webhook import judging_creates
from tests.support.workloads import application, job, make_serving, service, set_status

NAMESPACE = "frozen"
# In an order in which each object comes after those whose UIDs it holds.
KINDS = {
    "RayService": ("ray.io/v1", "rayservices"),
    "RayJob": ("ray.io/v1", "rayjobs"),
    "RayCluster": ("ray.io/v1", "rayclusters"),
    "Service": ("v1", "services"),
    "Ingress": ("networking.k8s.io/v1", "ingresses"),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets"),
    "ConfigMap": ("v1", "configmaps"),
    "Pod": ("v1", "pods"),
    "Secret": ("v1", "secrets"),
}


def training():
    workers = reading(
        group(replicas=3, fields={"rayStartParams": {"node-name": "$(hostname -s)"}}), "settings", "login"
    )
    policies = {"protect-work": "true", "drain-timeout": "2h", "max-unavailable": "2", "unknown-work": "hold"}
    return restarting(workers, name="training", annotations={f"raysync.dev/{k}": v for k, v in policies.items()})


def pinned(memory):
    return cluster(group(replicas=1, memory=memory), name="pinned", annotations={"raysync.dev/max-surge": "1"})


def exposed(**head_fields):
    return cluster(name="exposed", head=head() | head_fields)


def operated(has_ingress):
    ignoring = {"raysync.dev/ignore-fields": "spec.workerGroupSpecs[*].replicas"}
    return cluster(
        group(replicas=1), name="operated", head=head() | {"enableIngress": has_ingress}, annotations=ignoring
    )


class Freezer:
    def __init__(self, folder, sandbox, app, proxy, ray, repo):
        self.folder, self.sandbox, self.app, self.proxy, self.ray, self.repo = folder, sandbox, app, proxy, ray, repo
        self.kube, self.raysync = app.kube, app.raysync
        self.under_way = []

    def commit(self, **files):
        self.repo.commit(as_files({f"{name}.yaml": content for name, content in files.items()}))

    def objects(self):
        for kind, (api_version, plural) in KINDS.items():
            for item in self.kube.list(plural, NAMESPACE):
                if item["metadata"]["name"] == "kube-root-ca.crt":
                    continue
                kept = ("name", "namespace", "uid", "labels", "annotations", "ownerReferences")
                metadata = {key: item["metadata"][key] for key in kept if key in item["metadata"]}
                parts = ("type", "data", "spec", *(["status"] if kind.startswith("Ray") else []))
                body = {key: item[key] for key in parts if key in item}
                yield {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

    def write(self, name, objects):
        (self.folder / name).write_text("[\n" + ",\n".join(map(json.dumps, objects)) + "\n]\n")

    def catch(self, *names):
        """Keeps the objects whose names hold one of these, as they are now."""
        self.under_way += [each for each in self.objects() if any(name in each["metadata"]["name"] for name in names)]

    def finish_the_job(self):
        set_status(self.app, "RayJob", "train", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")

    def settle(self):
        settings = {"kinds": ["RayService", "RayJob", "Ingress"], "pruneCompanions": True}
        self.commit(training=training(), pinned=pinned("1Gi"), exposed=exposed(), front=ingress("front"))
        self.commit(raysync=settings, settings=config_map("1"), login=secret("not-a-real-password"))
        self.app.apply()
        self.app.driver = "auto"
        self.commit(operated=operated(has_ingress=True))
        self.commit(shop=service(labels={"team": "a"}), train=job(shutdownAfterJobFinishes=True))
        self.app.apply()
        make_serving(self.app)
        self.finish_the_job()
        self.app.apply()
        self.raysync("rerun", "train")
        self.finish_the_job()
        edited = service(applications=[application(route_prefix="/shop")])
        self.commit(pinned=pinned("2Gi"), settings=config_map("1", labels={"team": "a"}), shop=edited)
        self.app.apply()
        make_serving(self.app)
        self.raysync("rollback", "pinned", "--yes")
        self.raysync("scale", "pinned", "--group", "workers", "--replicas", "2", "--for", "1h")
        self.raysync("pause", "rayservice/shop", "--for", "1h", "--reason", "a load test")
        self.app.apply()
        self.app.wait_ready(12)
        assert not self.app.planned()["changed"]
        self.write("settled.json", self.objects())
        shutil.copytree(self.repo.path, self.folder / "source", ignore=shutil.ignore_patterns(".git"))

    def save_a_plan(self):
        self.repo.commit({"front.yaml": None})
        file = self.folder / "plan.json"
        self.raysync("plan", ".", "--app", "default", "--prune", "--out", file, cwd=self.repo.path)
        self.commit(front=ingress("front"))

    def interrupt_applies(self):
        self.commit(operated=operated(has_ingress=False))
        assert killed_after(self.app, self.proxy, lambda request: is_write(request, "rayclusters"))
        self.catch("operated")
        self.commit(exposed=exposed(serviceType="LoadBalancer"))

        def refuse(request):
            is_balancer = request["object"].get("spec", {}).get("type") == "LoadBalancer"
            return "no balancers here" if is_balancer and not request["dryRun"] else None

        with judging_creates(self.sandbox, self.kube, NAMESPACE, "services", refuse):
            assert killed_after(self.app, self.proxy, lambda request: is_write(request, "services"))
            self.catch("exposed")
            self.app.apply(expect=1)
            self.catch("exposed-head-svc")

    def leave_sync_waiting(self):
        first, *others = sorted(self.kube.uids(NAMESPACE, "ray.io/cluster=training,ray.io/node-type=worker"))
        self.ray.tasks, self.ray.actors = {first}, dict.fromkeys(others[:1], "Trainer")
        stranger = cluster(group(replicas=1), name="stranger")
        create_by_hand(self.kube, stranger, NAMESPACE)
        self.commit(settings=config_map("2"), stranger=stranger, exposed=exposed(**head(memory="2Gi")))
        replica = Syncing(self.app, self.repo).start(*PATIENT)
        eventually(lambda: "cordoned" in str(self.app.pods("workers")), 90)
        logged(replica, "raysync approve", times=2)
        eventually(
            lambda: self.kube.get("secrets", f"raysync.requests.default.raycluster.{NAMESPACE}.stranger", NAMESPACE)
        )
        self.raysync("restart", "training", "--group", "workers")
        self.catch("stranger")
        replica.send_signal(signal.SIGTERM)
        replica.wait()
        for name in ("exposed", "stranger"):
            self.raysync("approve", name, "--yes")
        self.catch("training", "raysync.")
        self.write("under-way.json", self.under_way)


def main(folder):
    folder.mkdir()
    with ExitStack() as stack:
        sandbox, kube = stack.enter_context(started_control_plane(with_crds=True))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        eventually(lambda: kube.get("serviceaccounts", "default", NAMESPACE))
        proxy = stack.enter_context(closing(Proxy(sandbox, NAMESPACE, scratch / "kubeconfig")))
        proxy.intercept = ray = FakeRay(kube, NAMESPACE)
        ray.has_exec = True
        stack.callback(StandInOperator(kube, NAMESPACE).stop)
        app = App(stack.enter_context(closing(Raysync(proxy.kubeconfig, scratch))), kube, NAMESPACE, scratch)
        repo = GitRepo(scratch / "source")
        app.file = repo.url
        freezer = Freezer(folder, sandbox, app, proxy, ray, repo)
        freezer.settle()
        freezer.save_a_plan()
        freezer.interrupt_applies()
        freezer.leave_sync_waiting()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as unfinished:
        main(Path(unfinished) / "fixtures")
        shutil.copytree(Path(unfinished) / "fixtures", sys.argv[1])
