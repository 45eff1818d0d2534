"""Three sync replicas under random commits, rollbacks, pod deletions and leader kills. Needs Linux.

One replica is never killed, or no leak could show. It is frozen instead, until another has taken its Lease.
"""

import argparse
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import yaml

from raysync.source.git.ancestors import MOST_ANCESTORS
from tests.integration.faults.busy_ray import BusyRay
from tests.integration.faults.changes import PRUNE_COMPANIONS
from tests.integration.faults.operating import Operator
from tests.integration.faults.soak_fleet import CONSENTING, Fleet
from tests.integration.faults.witness import Pod, Witness
from tests.support.app import App
from tests.support.cli import Raysync
from tests.support.control_plane import started_control_plane
from tests.support.git import GitRepo
from tests.support.kube import KubeError
from tests.support.proxy import Proxy
from tests.support.sync import Syncing
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE

NAMESPACE = "default"
PASSED = "Nothing grew, no cluster had two heads, no work was lost, no job ran twice, and all ended as Git says."
RAY_START_SECONDS, TASK_SECONDS = 3, 4
FLAGS = ["--app", "default", "--prune", "--max-prune", "20", "--interval", "1s", *MANAGE]
FLAGS += ["--lease-duration", "8s", "--renew-deadline", "6s", "--retry-period", "1s"]
SURVIVOR_SPELL, MORTAL_SPELL = 70, 8
PARTS = 5
# How each measure is summed up over a part of the run, and by how much the last part may exceed the second.
# The first is warm-up. The cache fills and is emptied in turn, so only its peak says anything.
MEASURES = {
    "memory, MB": (statistics.median, 2),
    "threads": (statistics.median, 3),
    "file descriptors": (statistics.median, 3),
    "Git cache, kB": (max, 20),
}


class Soak(ExitStack):
    def __init__(self, sandbox, kube, directory, seed):
        super().__init__()
        self.sandbox, self.kube, self.directory = sandbox, kube, directory
        self.chance, self.counts, self.samples = random.Random(seed), Counter(), []
        self.fleet, self.repo = Fleet(self.chance), GitRepo(directory / "repo")
        self._ready_since = {}

    def start(self):
        sandbox, kube, directory = self.sandbox, self.kube, self.directory
        self.witness = self.enter_context(closing(Witness(sandbox, kube, NAMESPACE)))
        self.witness.consent(CONSENTING)
        operator = Operator(sandbox, kube, NAMESPACE, self.witness, ("RayService", "RayJob"))
        self.operator = self.enter_context(closing(operator))
        self.proxy = self.enter_context(closing(Proxy(sandbox, NAMESPACE, directory / "kubeconfig")))
        self.proxy.behind = self.ray = BusyRay(kube, NAMESPACE, self.witness.work)
        # Each has a cache of its own, as pods do.
        runners = (Raysync(self.proxy.kubeconfig, directory / str(number)) for number in range(3))
        self.runners = [self.enter_context(closing(each)) for each in runners]
        self.syncs = [Syncing(App(runner, kube, NAMESPACE, directory), self.repo) for runner in self.runners]
        # The cache holds that many of a commit's ancestors, and would grow until there are as many.
        for _ in range(MOST_ANCESTORS):
            self.fleet.edit()
            self.push()
        self.replicas = [self.syncs[0].start(*FLAGS)]
        eventually(self.syncs[0].holder, 120)
        self.replicas += [sync.start(*FLAGS) for sync in self.syncs[1:]]

    def push(self):
        self.operator.keep_running(self.fleet.entrypoint)
        self.syncs[0].push(*self.fleet.manifests(), **{"raysync.yaml": PRUNE_COMPANIONS})

    def run(self, seconds):
        start = time.monotonic()
        while time.monotonic() < start + seconds:
            leader = eventually(self.leaders, 120)[0]
            until = min(start + seconds, time.monotonic() + (MORTAL_SPELL if leader else SURVIVOR_SPELL))
            while (now := time.monotonic()) < until:
                self.disturb()
                time.sleep(1)
                assert all(each.running for each in self.replicas), "a replica ended by itself"
                if not leader:
                    self.counts["seconds led by the survivor"] += time.monotonic() - now
                    self.samples.append((int((now - start) / seconds * PARTS), self.measure()))
            if time.monotonic() < start + seconds:
                self.depose(leader)

    def leaders(self):
        holder = self.syncs[0].holder()
        return [number for number, each in enumerate(self.replicas) if holder and f" as {holder}" in each.err]

    def disturb(self):
        self.proxy.clear()
        self.give_work()
        if self.chance.random() < 0.1:
            self.operator.let_jobs_finish()
        draw = self.chance.random()
        if draw < 0.3:
            self.counts[f"commits of a {self.fleet.edit()}"] += 1
            self.push()
        elif draw < 0.45:
            self.delete_a_pod()
        elif draw < 0.49:
            self.roll_back()

    def give_work(self):
        """Ray takes a moment to start, so a pod that has only just become ready gets none."""
        now = time.monotonic()
        workers = [pod for pod in self.witness.pods() if pod.ready and not pod.is_head and "-" not in pod.cluster]
        self._ready_since = {pod.uid: self._ready_since.get(pod.uid, now) for pod in workers}
        for pod in workers:
            if now - self._ready_since[pod.uid] > RAY_START_SECONDS and self.chance.random() < 0.5:
                self.ray.give_work(pod, TASK_SECONDS)

    def delete_a_pod(self):
        """The loss of a head would end its workers' work too, so only a cluster that consents to that loses one."""
        if pods := [pod for pod in self.witness.pods() if pod.cluster == CONSENTING or not pod.is_head]:
            pod = self.chance.choice(pods)
            self.witness.excuse(pod)
            with suppress(KubeError):
                path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod.name}"
                self.kube.request("DELETE", path, {"preconditions": {"uid": pod.uid}})
                self.counts["pod deletions"] += 1

    def roll_back(self):
        """It is refused if there is no earlier spec. Sync carries it out, so the command need not wait."""
        name = self.chance.choice([*self.fleet.clusters, "rayservice/shop"])
        result = self.runners[1]("rollback", name, "--yes", "--lock-timeout", "0s", "--timeout", "5s", expect=None)
        self.counts["rollbacks"] += result.code == 0 or "is pinned" in result.err

    def wind_down(self):
        """Lets the work end and the rollbacks too. Returns how the fleet then differs from Git."""
        self.operator.let_jobs_finish()
        for name in (*self.fleet.clusters, "rayservice/shop"):
            self.runners[1]("rollback", name, "--clear", expect=None)
        wanted = self.fleet.wanted()
        # A group whose pods kept being deleted is healed after a pause of up to a minute.
        with suppress(AssertionError):
            eventually(lambda: self.state() == wanted, 240)
        return [f"{part}: {value}, not {wanted[part]}" for part, value in self.state().items() if value != wanted[part]]

    def state(self):
        served = self.kube.get("rayservices", "shop", NAMESPACE)["spec"]["serveConfigV2"]
        pods = map(Pod.of, self.kube.list("pods", NAMESPACE))
        names = (each["metadata"]["name"] for each in self.kube.list("configmaps", NAMESPACE))
        return {
            "pods": Counter((pod.cluster.partition("-")[0], pod.is_head, pod.memory, pod.ready) for pod in pods),
            "serving": yaml.safe_load(served)["applications"][0]["import_path"],
            "last run": next(reversed(self.operator.runs), None),
            "companions": sorted(name for name in names if name.startswith("settings-")),
        }

    def what_raysync_did(self):
        return {
            "cordons": self.ray.cordons,
            "releases of idle workers": self.ray.releases,
            "busy pods ended with consent": self.witness.ended_with_consent,
            "moves of the service to a second cluster": self.operator.upgrades,
            "runs of the job": len(self.operator.runs),
            "pod events": self.witness.events,
        }

    def depose(self, leader):
        replica, holder = self.replicas[leader], self.syncs[0].holder()
        how = self.chance.choice([signal.SIGTERM, signal.SIGKILL]) if leader else signal.SIGSTOP
        replica.send_signal(how)
        self.counts[how.name] += 1
        eventually(lambda: self.syncs[0].holder() not in (holder, "", None), 60)
        if leader:
            replica.wait(expect=None)
            self.replicas[leader] = self.syncs[leader].start(*FLAGS)
        else:
            replica.send_signal(signal.SIGCONT)

    def measure(self):
        process = Path("/proc", str(self.replicas[0].pid))
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        memory, descriptors = int(status["VmRSS"].split()[0]) / 1024, len(os.listdir(process / "fd"))
        return memory, int(status["Threads"]), descriptors, size_of(self.runners[0].cache_dir) / 1024


def size_of(folder):
    while True:
        try:
            return sum(os.lstat(Path(parent, name)).st_size for parent, _, names in os.walk(folder) for name in names)
        except FileNotFoundError:
            continue  # A fetch renamed it.


def repeated_runs(runs):
    """No two of the job's specs are alike, so no entrypoint may run twice."""
    return [f"{entrypoint} ran {times} times" for entrypoint, times in Counter(runs).items() if times > 1]


def growth(samples):
    """Prints the table, and returns what grew."""
    parts = [[values for part, values in samples if part == number] for number in range(PARTS)]
    if not all(parts):
        return ["the survivor did not lead in every part of the run"]
    print(f"{'fifth of the run':18}" + "".join(f"{number + 1:8}" for number in range(PARTS)))
    grown = []
    for column, (name, (summary, slack)) in enumerate(MEASURES.items()):
        row = [summary(values[column] for values in part) for part in parts]
        print(f"{name:18}" + "".join(f"{value:8.1f}" for value in row))
        if row[-1] > row[1] + slack:
            grown.append(f"{name} grew")
    return grown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="raysync-soak-")))
        sandbox, kube = stack.enter_context(started_control_plane(with_crds=True))
        soak = stack.enter_context(Soak(sandbox, kube, directory, options.seed))
        soak.start()
        print(f"Soaking for {options.minutes:g} minutes, in {directory}.", flush=True)
        soak.run(options.minutes * 60)
        print(", ".join(f"{name}: {count:.0f}" for name, count in sorted(soak.counts.items())))
        problems = [*growth(soak.samples), *soak.wind_down()]
        problems += [*soak.witness.violations(), *repeated_runs(soak.operator.runs)]
        print(", ".join(f"{name}: {count}" for name, count in soak.what_raysync_did().items()))
        if problems:
            print(*(f"The end of a replica's log:\n{each.err[-3000:]}" for each in soak.replicas), sep="\n")
    print("\n".join(problems) or PASSED)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
