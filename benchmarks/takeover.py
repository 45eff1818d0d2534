"""From a signal to the leading `sync` until the Lease names the standby, with the default timings.

The app is one cluster of 20 workers. Each signal is sent at a random moment between two renewals.
"""

import random
import signal
import time

from benchmarks.daemon import running
from benchmarks.fleet import bench
from benchmarks.measure import figure_row, spread, until
from tests.support.git import GitRepo
from tests.support.manifests import as_yaml, cluster, group

WORKERS = 20
RENEWAL_SECONDS = 2


def measure(runs):
    chance = random.Random(1)
    with bench() as on:
        repository = GitRepo(on.sandbox.directory / "repository")
        repository.commit({"ray.yaml": as_yaml(cluster(group(replicas=WORKERS)))})
        for how in (signal.SIGTERM, signal.SIGKILL):
            delays = [takeover_seconds(on, repository, how, chance) for _ in range(runs)]
            figure_row(f"{how.name} to the leader, until the Lease names the standby", spread(delays))


def takeover_seconds(on, repository, how, chance):
    namespace = on.namespace()
    words = "sync", repository.url, "-n", namespace, "--driver=direct"

    def holder():
        return on.kube.get("leases", "raysync-default", namespace)["spec"].get("holderIdentity")

    with running(on, *words) as leader:
        until(lambda: on.pod_count(namespace) == 1 + WORKERS)
        with running(on, *words) as standby:
            standby.logged("standing by")
            time.sleep(RENEWAL_SECONDS + chance.uniform(0, RENEWAL_SECONDS))
            first, started = holder(), time.perf_counter()
            leader.send_signal(how)
            until(lambda: holder() not in (first, "", None), poll_seconds=0.005)
            return time.perf_counter() - started
