"""One change in a namespace of its own, with a proxy in front of raysync and a witness beside it."""

import json
import secrets
import threading
from collections import Counter
from contextlib import ExitStack, closing, suppress

import yaml

from tests.integration.faults.busy_ray import BusyRay
from tests.integration.faults.operating import Operator
from tests.integration.faults.witness import Pod, Witness
from tests.integration.faults.writes import unpacked, writes_a_record
from tests.support.kube import KubeError
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

LEASE = "raysync-default"
# For anything that a trial waits for. It allows for a stalled write on a machine that is starved of CPU.
PATIENCE_SECONDS = 150
_OLD_JOB_SECONDS = 2
# The rest is generated, or notes which pods have become ready. A run with nothing else to write leaves that for later.
_RECORDED = ("format", "driver", "target", "rolling", "blocked")


class Trial(ExitStack):
    """A subclass runs one program: it has `bring_up`, `make_change` and `finish`."""

    keeps_running = False

    def __init__(self, bench, change, driver):
        super().__init__()
        self.bench, self.kube, self.change, self.driver = bench, bench.kube, change, driver
        self.namespace = f"trial-{secrets.token_hex(4)}"
        self.commits = bench.commits_of(change)
        self.source = bench.directory / f"{self.namespace}-source"
        self.operator, self.was_killed = None, False
        # The state that an undisturbed apply leaves, once that is known.
        self.wanted = None

    def prepare(self, deletable):
        """Brings up what the change starts from, and puts work on it."""
        self._set_up()
        self.bring_up()
        if self.change.still_running:
            eventually(lambda: self.operator.runs, PATIENCE_SECONDS)
        self.when_prepared = self._version()
        self.deletable = self._planned_deletions() if deletable is None else deletable
        # Sync and rollback fill the gap that a fault leaves from the last ready template, if they cannot plan at once.
        heals = 1 if self.keeps_running or "rollback" in self.change.request else 0
        self.witness.restrict(self.change.floors, self.deletable, heals)
        if not self.change.workload_kinds:
            self._put_work_on_pods()
        self.proxy.clear()

    def check_out(self, commit):
        """In one step, since sync may be reading."""
        link = self.source.with_suffix(".next")
        link.symlink_to(commit.path)
        link.replace(self.source)
        self.commit = commit

    def words(self, command, *flags):
        managed = [word for kind in self.change.workload_kinds for word in ("--manage", kind)]
        return [command, self.source, "--driver", self.driver, "--app", "default", *managed, *self.change.flags, *flags]

    def run(self, words, expect=0):
        result = self.forker.run(words, {"KUBECONFIG": self.proxy.kubeconfig})
        assert expect in (None, result.code), f"{words[0]} exited with {result.code}\n{result.out}{result.err}"
        return result

    def apply(self, *flags, expect=0):
        return self.run(self.words("apply", "--yes", "--timeout", f"{PATIENCE_SECONDS}s", *flags), expect)

    def free_lease(self):
        """In place of the time for which the next run would wait."""
        with suppress(KubeError):
            self.kube.patch("leases", LEASE, self.namespace, {"spec": {"holderIdentity": ""}})

    def records(self):
        return [unpacked(each) for each in self.kube.list("secrets", self.namespace) if _is_record(each)]

    def has_missed_a_run(self):
        """Whether the job has not run, after a fault that leaves raysync no way to know that."""
        if not self.change.may_miss_a_run or self.operator.runs or self.kube.list("rayjobs", self.namespace):
            return False
        answers = [each.status for each in self.proxy.writes() if each.resource == "rayjobs"]
        return self.was_killed or (bool(answers) and answers[-1] in (None, 500))

    def kill(self):
        self.was_killed = True
        self.forker.kill()

    def state(self):
        """All that two runs of one change must agree on. Generated names and ids are left out."""
        pods, services, stored, config_maps, clusters = (
            self.kube.list(kind, self.namespace)
            for kind in ("pods", "services", "secrets", "configmaps", "rayclusters")
        )
        workloads = [
            each for kind in self.change.workload_kinds for each in self.kube.list(f"{kind.lower()}s", self.namespace)
        ]
        companions = [each for each in (*config_maps, *stored) if not _name(each).startswith(("raysync.", "kube-"))]
        state = {
            "pods": sorted((*pod.kind, pod.ready) for pod in map(Pod.of, pods)),
            "services": {_name(each): (each["spec"]["selector"], each["spec"]["ports"]) for each in services},
            "records": {_name(each): _record(each) for each in stored if _is_record(each)},
            "inventory": [unpacked(each) for each in stored if each["type"] == "raysync.dev/inventory"],
            "companions": {_name(each): each["data"] for each in companions},
            "rayclusters": {_name(each): each["spec"] for each in clusters},
            "workloads": {_name(each): each["spec"] for each in workloads},
            "serving": [path for each in workloads for path in _served_by(each)],
            "runs": self.operator.runs if self.operator else [],
        }
        return json.loads(json.dumps(state).replace(self.namespace, "NAMESPACE"))

    def check(self, wanted, seconds=30):
        """Raises unless those parts of the state come to be so, and the witness has seen nothing wrong."""

        def differences():
            state = self.state()
            return [f"{part} is {state[part]}, not {value}" for part, value in wanted.items() if state[part] != value]

        try:
            eventually(lambda: not differences(), seconds)
            problems = []
        except AssertionError:
            problems = differences()
        problems = [*self.witness.violations(), *problems]
        assert not problems, "\n".join([*problems, "The last run said:", self.forker.err[-3000:]])

    def _set_up(self):
        kube, sandbox, namespace = self.kube, self.bench.sandbox, self.namespace
        self.forker = self.enter_context(self.bench.forker())
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        with suppress(KubeError):  # The controller may be first.
            kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, namespace)
        self.callback(kube.request, "DELETE", f"/api/v1/namespaces/{namespace}/pods", {"gracePeriodSeconds": 0})
        self.witness = self.enter_context(closing(Witness(sandbox, kube, namespace)))
        self.ray = BusyRay(kube, namespace, self.witness.work)
        self.ray.allows_exec = self.change.allows_exec
        self.proxy = self.new_proxy()
        if self.driver == "kuberay":
            operator = Operator(sandbox, kube, namespace, self.witness, self.change.workload_kinds)
            self.operator = self.enter_context(closing(operator))
            operator.keep_running(self.change.still_running)
        self.when_empty = self._version()

    def new_proxy(self):
        kubeconfig = self.bench.directory / f"{self.namespace}-{secrets.token_hex(2)}"
        proxy = self.enter_context(closing(Proxy(self.bench.sandbox, self.namespace, kubeconfig)))
        proxy.behind = self._behind_the_proxy
        return proxy

    def _behind_the_proxy(self, request):
        # However slow the machine is, the old job runs until raysync has had to wait for it.
        if self.change.still_running and writes_a_record(request) and unpacked(request.body)["blocked"]:
            threading.Timer(_OLD_JOB_SECONDS, self.operator.let_jobs_finish).start()
        return self.ray(request)

    def _put_work_on_pods(self):
        def give_work(pod):
            self.ray.give_work(pod, self.change.job_seconds if pod.is_head else self.change.task_seconds)

        def give_work_if_it_is_to_stay(pod):
            # raysync may delete a pod as it starts, before any Ray could have put work on it.
            if pod.ready and pod.kind not in self.deletable:
                give_work(pod)

        for pod in self.witness.pods():
            if pod.ready:
                give_work(pod)
        self.witness.listeners.append(give_work_if_it_is_to_stay)

    def _planned_deletions(self):
        self.check_out(self.commits[-1])
        plan = self.run(self.words("plan", "-o", "json", *["--replace-head"] * self.change.replaces_head)).json
        groups = [group for cluster in plan["clusters"] for group in cluster["groups"]]
        names = {name for group in groups for name in (*group["replace"], *group["delete"])}
        return Counter(pod.kind for pod in map(Pod.of, self.kube.pods(self.namespace)) if pod.name in names)

    def _version(self):
        return self.kube.request("GET", f"/api/v1/namespaces/{self.namespace}/pods")["metadata"]["resourceVersion"]


def _name(raw):
    return raw["metadata"]["name"]


def _is_record(secret):
    return secret["type"] in ("raysync.dev/record", "raysync.dev/workload-record")


def _record(secret):
    content = unpacked(secret)
    return {key: content.get(key) for key in _RECORDED} | {"outcome": _outcome(content)}


def _outcome(record):
    return record.get("memory", {}).get("run", {}).get("outcome")


def _served_by(workload):
    """The import paths of a RayService's applications, once the operator has acted on them."""
    if workload["kind"] != "RayService":
        return []
    is_seen = workload.get("status", {}).get("observedGeneration") == workload["metadata"]["generation"]
    applications = yaml.safe_load(workload["spec"]["serveConfigV2"])["applications"]
    return [each["import_path"] for each in applications if is_seen]
