"""A fleet that the last release makes, and leaves in the middle of its work."""

from tests.support import gitops
from tests.support.companions import config_map, ingress, mounting, namespace_with, role
from tests.support.kube import is_ready
from tests.support.kueue_edits import QUEUE
from tests.support.manifests import cluster, group, head
from tests.support.sync import PATIENT, QUICK, logged
from tests.support.waiting import eventually
from tests.support.workloads import job, live_workload, make_child, service

ROLLING = ("rolling", "operated")
# A head and a worker in each of nine clusters and in the job, and two more workers in each cluster that rolls.
PODS = 10 * 2 + 2 * 2


def small(name, memory="1Gi", replicas=1, **fields):
    return cluster(group(replicas=replicas, memory=memory), name=name, **fields)


def rolling(name, memory="1Gi"):
    return small(name, memory, replicas=3, annotations={"raysync.dev/max-unavailable": "1"})


def computing(name, **fields):
    """The last release passed these substitutions on as text, and this one would have the shell run them."""
    params = {"rayStartParams": {"node-name": "$(hostname -s)-`id -u`"}}
    return cluster(group(replicas=1, fields=params, **mounting("settings")), name=name, **fields)


def direct_files():
    return {
        "ray/settings.yaml": config_map("settings"),
        "ray/computing.yaml": computing("computing"),
        "ray/rolling.yaml": rolling("rolling"),
        "ray/paused.yaml": small("paused"),
        "ray/approved.yaml": small("approved"),
    }


def operated_files():
    return {
        "ray/operated.yaml": rolling("operated"),
        "ray/recreate.yaml": computing("recreate", upgradeStrategy={"type": "Recreate"}),
        "ray/queued.yaml": small("queued", labels={QUEUE: "team-queue"}),
        "ray/helm/raysync.yaml": {"releases": [{"name": "charted", "values": ["charted.yaml"]}]},
        "ray/helm/charted.yaml": {"fullnameOverride": "charted", "worker": {"replicas": 1}},
        # In this mode the operator calls no dashboard, which the sandbox's pods do not have.
        "ray/job.yaml": job(submissionMode="InteractiveMode"),
    }


def ignored_files(namespace):
    """This release can apply each of these, once it is told to."""
    return {
        "ray/ignored/service.yaml": service(),
        "ray/ignored/kinds.yaml": [ingress("front"), role("reader"), namespace_with(f"{namespace}-more")],
        "ray/ignored/flux.yaml": [gitops.helm_release(namespace=namespace), gitops.flux_source(namespace=namespace)],
        "ray/ignored/argo.yaml": gitops.application(gitops.remote(), name="argo", namespace=namespace),
        **gitops.chart("ray/ignored/chart", template="apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"),
        "reports/ignored.yaml": [job(name="unlisted"), service(name="unlisted-too")],
    }


def edited_files():
    return {
        **{f"ray/{name}.yaml": rolling(name, "2Gi") for name in ROLLING},
        "ray/paused.yaml": small("paused", replicas=2),
        "ray/approved.yaml": small("approved", head=head(memory="2Gi")),
    }


class OldFleet:
    """The app "prod" has the clusters and the job. The app "reports" has the saved plan, and no --include-kind."""

    def __init__(self, old, app, ray, repo, saved_plan):
        self.old, self.app, self.ray, self.repo, self.saved_plan = old, app, ray, repo, saved_plan
        self.kube, self.namespace = app.kube, app.namespace
        self.prod = [repo.url, "--path", "ray", "--app", "prod", "--include-kind", "RayJob"]
        self.reports = [repo.url, "--path", "reports", "--app", "reports", "--driver", "direct"]
        # By cluster, the workers that its roll has yet to replace.
        self.unrolled = {}

    def push(self, files):
        return self.repo.commit(gitops.as_files(files))

    def start_sync(self, release):
        return release.start("sync", self.prod, "--listen", "127.0.0.1:0", *QUICK, *PATIENT)

    def pods(self, name=None, role=None):
        """Names by UID, since a successor may have the same name."""
        selector = f"ray.io/cluster={name}" if name else "ray.io/cluster"
        selector += f",ray.io/node-type={role}" if role else ""
        return {uid: pod for pod, uid in self.kube.uids(self.namespace, selector).items()}

    def wait_ready(self, number):
        eventually(lambda: len(pods := self.app.pods()) == number and all(map(is_ready, pods)), 90)

    def has_rolled(self, name, number):
        workers = self.kube.pods(self.namespace, f"ray.io/cluster={name},ray.io/node-type=worker")
        memory = [each["spec"]["containers"][0]["resources"]["limits"]["memory"] for each in workers if is_ready(each)]
        return sorted(memory) == ["1Gi"] * (3 - number) + ["2Gi"] * number

    def job(self):
        live = live_workload(self.app, "RayJob", "train")
        return live["metadata"]["uid"], live["spec"]

    def create(self, operator_runs_jobs):
        self.push(direct_files() | ignored_files(self.namespace) | {"reports/cluster.yaml": small("reports")})
        self.old("apply", self.prod, "--driver", "direct", "--yes")
        self.push(operated_files())
        self.old("apply", self.prod, "--yes")
        self.old("apply", self.reports, "--yes")
        if not operator_runs_jobs:
            make_child(self.app, "RayJob", "train")
        self.wait_ready(PODS)

    def leave_work_half_done(self):
        """Returns the old sync, which has rolled one worker of three in two clusters, and asks to replace a head."""
        self.unrolled = {name: dict(sorted(self.pods(name, "worker").items())[:2]) for name in ROLLING}
        self.ray.actors = {pod: "Trainer" for pods in self.unrolled.values() for pod in pods.values()}
        self.old("pause", "paused")
        self.push(edited_files() | {"reports/cluster.yaml": small("reports", "2Gi")})
        replica = self.start_sync(self.old)
        self.old("plan", self.reports, "--out", self.saved_plan)
        logged(replica, "/approved: blocked")
        eventually(lambda: all(self.has_rolled(name, 1) for name in ROLLING), 90)
        self.wait_ready(PODS)
        return replica
