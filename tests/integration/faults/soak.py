"""Three sync replicas under random commits, pod deletions and leader kills. Fails if anything grows. Needs Linux.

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
from contextlib import ExitStack, closing
from pathlib import Path

from raysync.sandbox import Sandbox
from tests.integration.faults.witness import Pod, Witness
from tests.support.app import App
from tests.support.cli import Raysync
from tests.support.git import GitRepo
from tests.support.kube import Kube
from tests.support.manifests import cluster, group, head
from tests.support.sync import Syncing
from tests.support.waiting import eventually

NAMESPACE = "default"
CONSENT = {"raysync.dev/replace-head": "always", "raysync.dev/replace-workers": "always"}
FLAGS = ["--app", "default", "--prune", "--interval", "1s"]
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


class Fleet:
    """What Git says: for each cluster, its head's memory, its workers' memory and their number."""

    def __init__(self, chance):
        self._chance = chance
        self._clusters = {name: ["100Mi", "100Mi", 2] for name in "abc"}

    def edit(self):
        name, memory = self._chance.choice("abc"), f"{self._chance.randrange(100, 999)}Mi"
        kind = self._chance.choices(["scale", "roll", "head", "remove"], [4, 3, 1, 1])[0]
        if name not in self._clusters:
            self._clusters[name] = [memory, memory, 2]
        elif kind == "remove" and len(self._clusters) > 1:
            del self._clusters[name]
        elif kind == "scale":
            self._clusters[name][2] = self._chance.randrange(4)
        else:
            self._clusters[name][kind != "head"] = memory

    def manifests(self):
        return [
            cluster(group(replicas=count, memory=workers), name=name, head=head(memory=own), annotations=CONSENT)
            for name, (own, workers, count) in self._clusters.items()
        ]

    def runs_as(self, pods):
        wanted = Counter()
        for name, (own, workers, count) in self._clusters.items():
            wanted += {(name, True, own, True): 1, (name, False, workers, True): count}
        return wanted == Counter((pod.cluster, pod.is_head, pod.memory, pod.ready) for pod in map(Pod.of, pods))


class Soak:
    def __init__(self, sandbox, kube, directory, seed):
        self.kube, self.chance, self.counts, self.samples = kube, random.Random(seed), Counter(), []
        self.fleet, self.repo = Fleet(self.chance), GitRepo(directory / "repo")
        # Each has a cache of its own, as pods do.
        self.runners = [Raysync(sandbox.kubeconfig, directory / str(number)) for number in range(3)]
        self.syncs = [Syncing(App(runner, kube, NAMESPACE, directory), self.repo) for runner in self.runners]
        self.syncs[0].push(*self.fleet.manifests())
        self.replicas = [self.syncs[0].start(*FLAGS)]
        self.syncs[0].leader(self.replicas)
        self.replicas += [sync.start(*FLAGS) for sync in self.syncs[1:]]

    def run(self, seconds):
        start = time.monotonic()
        while time.monotonic() < start + seconds:
            leader = self.replicas.index(self.syncs[0].leader(self.replicas))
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

    def disturb(self):
        draw = self.chance.random()
        if draw < 0.3:
            self.fleet.edit()
            self.syncs[0].push(*self.fleet.manifests())
            self.counts["commits"] += 1
        elif draw < 0.45 and (pods := self.kube.pods(NAMESPACE)):
            self.kube.delete("pods", pods[int(draw * 1e6) % len(pods)]["metadata"]["name"], NAMESPACE)
            self.counts["pod deletions"] += 1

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

    def close(self):
        with ExitStack() as stack:
            for runner in self.runners:
                stack.callback(runner.close)


def size_of(folder):
    while True:
        try:
            return sum(os.lstat(Path(parent, name)).st_size for parent, _, names in os.walk(folder) for name in names)
        except FileNotFoundError:
            continue  # A fetch renamed it.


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
        sandbox = stack.enter_context(Sandbox())
        kube = stack.enter_context(closing(Kube(sandbox.kubeconfig)))
        witness = stack.enter_context(closing(Witness(sandbox, kube, NAMESPACE)))
        soak = stack.enter_context(closing(Soak(sandbox, kube, directory, options.seed)))
        print(f"Soaking for {options.minutes:g} minutes, in {directory}.", flush=True)
        soak.run(options.minutes * 60)
        print(", ".join(f"{name}: {count:.0f}" for name, count in sorted(soak.counts.items())))
        problems = growth(soak.samples)
        # A group whose pods kept being deleted is healed after a pause of up to a minute.
        eventually(lambda: soak.fleet.runs_as(kube.list("pods", NAMESPACE)), 120)
        problems += witness.violations()
        print(f"The clusters ended as Git says, after {witness.events} pod events.")
    print("\n".join(problems) or "Nothing grew, and no cluster ever had two heads.")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
