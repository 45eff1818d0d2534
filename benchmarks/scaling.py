"""A fleet of 1,000 clusters and 10,000 pods."""

import re
import statistics
import subprocess
import time
import urllib.request
from pathlib import Path

from benchmarks.fleet import bench
from benchmarks.measure import RAYSYNC, in_turn, peak_megabytes, ratio_row, row, until

MEGABYTES = 400
DELETIONS = 10


def measure(runs):
    with bench() as on:
        sources = {clusters: on.source(clusters) for clusters in (100, 1000)}
        namespaces = {clusters: on.up(source, "direct") for clusters, source in sources.items()}

        def plan(clusters):
            return "plan", sources[clusters], "-n", namespaces[clusters], "--detailed-exitcode"

        times = in_turn(runs, {1000: lambda: on.raysync(*plan(1000)), 100: lambda: on.raysync(*plan(100))})
        ratio_row("`plan`, 1,000 clusters / 100 clusters", times[1000], times[100], 12)
        peak = peak_megabytes(RAYSYNC, *plan(1000), kubeconfig=on.sandbox.kubeconfig)
        row("peak memory of that `plan`", f"{peak:.0f} MB", f"{MEGABYTES} MB", peak < MEGABYTES)
        heal(on, sources[1000], namespaces[1000])


def heal(on, source, namespace):
    log = on.sandbox.directory / "sync.log"
    command = [RAYSYNC, "sync", source, "-n", namespace, "--listen=127.0.0.1:0", "--kubeconfig", on.sandbox.kubeconfig]
    with open(log, "w") as output:
        sync = subprocess.Popen(command, stderr=output)
    try:
        until(lambda: "holding the Lease" in log.read_text())
        address = re.search(r"/metrics on (\S+)", log.read_text())[1]
        until(lambda: metric(address, "clusters") == 1000)
        before = settled_rounds(address)
        delays = [replacement_delay(on, namespace, f"ray-{number * 97}") for number in range(DELETIONS)]
        rounds = (settled_rounds(address) - before) / DELETIONS
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{sync.pid}/status").read_text())[1]) / 1024
    finally:
        sync.terminate()
        sync.wait()
    row("peak memory of `sync` in that fleet", f"{peak:.0f} MB", f"{MEGABYTES} MB", peak < MEGABYTES)
    measured = (
        f"median {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s; {rounds:.0f} one-cluster plans each"
    )
    row("a deleted worker replaced by `sync` in that fleet", measured, "1 s", max(delays) < 1 and rounds < 100)


def replacement_delay(on, namespace, cluster):
    selector = f"ray.io/cluster={cluster},ray.io/group=cpu"
    victim = on.kube.pods(namespace, selector)[0]["metadata"]["name"]
    # A get by name costs the server next to nothing, whereas a list would be timed along with sync.
    successor = f"{victim.rpartition('-')[0]}-6"
    started = time.perf_counter()
    on.kube.delete("pods", victim, namespace)

    def replaced():
        pods = (on.kube.get("pods", name, namespace) for name in (successor, victim))
        return any(pod and "deletionTimestamp" not in pod["metadata"] for pod in pods)

    until(replaced)
    delay = time.perf_counter() - started
    until(lambda: on.ready(namespace, cluster))
    return delay


def metric(address, name):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics") as reply:
        return float(re.search(rf"(?m)^raysync_{name} (\S+)", reply.read().decode())[1])


def settled_rounds(address):
    last = None
    while last != (last := metric(address, "reconcile_duration_seconds_count")):
        time.sleep(2)
    return last
