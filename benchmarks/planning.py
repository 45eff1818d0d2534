"""An unchanged plan: its time against `kubectl diff`, and its requests."""

import os

from benchmarks.fleet import bench
from benchmarks.measure import RAYSYNC, in_turn, ratio_row, row, run
from tests.support.operator import RealOperator, StandInOperator
from tests.support.proxy import Proxy


def measure(runs):
    with bench() as on:
        source = on.source(250)
        direct, operated, plain = on.up(source, "direct"), on.namespace(), on.namespace()
        if os.environ.get("RAYSYNC_KUBERAY_OPERATOR"):
            log = on.sandbox.directory / "operator.log"
            operator = RealOperator(on.sandbox.kubeconfig, operated, log, "-qps=5000", "-burst=5000")
        else:
            operator = StandInOperator(on.kube, operated)
        try:
            on.raysync("apply", source, "-n", operated, "--driver", "kuberay", "--yes", "--wait")
        finally:
            operator.stop()
        on.kubectl("apply", "--server-side", "-f", source, "-n", plain)

        times = in_turn(
            runs,
            {
                "direct": lambda: on.raysync("plan", source, "-n", direct, "--detailed-exitcode"),
                "kuberay": lambda: on.raysync("plan", source, "-n", operated, "--detailed-exitcode"),
                "kubectl": lambda: on.kubectl("diff", "--server-side", "-f", source, "-n", plain),
            },
        )
        for driver in ("direct", "kuberay"):
            work = f"`plan`, 250 unchanged clusters, {driver} / `kubectl diff --server-side`"
            ratio_row(work, times[driver], times["kubectl"], 0.45)

        small = on.source(10)
        few, many = requests(on, small, on.up(small, "direct")), requests(on, source, direct)
        row(
            "requests of an unchanged `plan`, paging aside, 10 and 250 clusters",
            f"{few} and {many}",
            "equal",
            few == many,
        )


def requests(on, source, namespace):
    proxy = Proxy(on.sandbox, namespace, on.sandbox.directory / f"{namespace}.kubeconfig")
    try:
        run(RAYSYNC, "plan", source, "--detailed-exitcode", kubeconfig=proxy.kubeconfig)
        return sum("continue" not in each.query for each in proxy.requests)
    finally:
        proxy.close()
