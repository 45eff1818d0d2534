"""From nothing until 1,000 pods exist."""

import os
import subprocess
import time

from benchmarks.fleet import PODS, bench
from benchmarks.measure import RAYSYNC, in_turn, ratio_row, skipped, until
from tests.support.operator import RealOperator

CLUSTERS = 100
WORK = "`apply`, 100 clusters, until all pods exist / "
PEERS = {
    "defaults": ("`kubectl apply` and KubeRay at its defaults", 0.5),
    "lifted": ("the same with its rate limits lifted", 0.8),
    "kubectl": ("`kubectl create` of the finished objects", 0.55),
}


def measure(runs):
    with bench() as on:
        # Scheduling comes after creation, and would only compete with every contestant for the cores.
        source = on.source(CLUSTERS, schedulerName="nobody")

        def ours():
            namespace = on.namespace()
            seconds = on.raysync("apply", source, "-n", namespace, "--driver", "direct", "--yes")
            assert on.pod_count(namespace) == CLUSTERS * PODS
            return seconds

        def by_kubectl():
            namespace, file = on.namespace(), on.sandbox.directory / "rendered.yaml"
            file.write_bytes(subprocess.check_output([RAYSYNC, "render", source, "-n", namespace]))
            return on.kubectl("create", "-f", file)

        def by_operator(*flags):
            namespace = on.namespace()
            operator = RealOperator(on.sandbox.kubeconfig, namespace, on.sandbox.directory / "operator.log", *flags)
            try:
                started = time.perf_counter()
                on.kubectl("apply", "--server-side", "-f", source, "-n", namespace)
                until(lambda: on.pod_count(namespace) >= CLUSTERS * PODS)
                return time.perf_counter() - started
            finally:
                operator.stop()

        contestants = {"raysync": ours, "kubectl": by_kubectl}
        if os.environ.get("RAYSYNC_KUBERAY_OPERATOR"):
            contestants |= {"defaults": by_operator, "lifted": lambda: by_operator("-qps=10000", "-burst=10000")}
        times = in_turn(runs, contestants)
    for name, (peer, target) in PEERS.items():
        if name in times:
            ratio_row(WORK + peer, times["raysync"], times[name], target)
        else:
            skipped(WORK + peer, "RAYSYNC_KUBERAY_OPERATOR is not set")
