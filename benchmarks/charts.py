"""An unchanged plan of 50 releases of one chart in Git, against `helm template` of each release in turn.

The chart makes a ten-pod RayCluster and a ConfigMap, and each release has a values file. The releases are applied and
ready. That apply fills the cache of renders, so every timed plan is a second run.
"""

import shutil

from benchmarks.fleet import PODS, bench
from benchmarks.measure import in_turn, ratio_row, run, skipped
from tests.support.chart_server import CLUSTER, SETTINGS
from tests.support.git import GitRepo

RELEASES = [f"ray-{number}" for number in range(50)]
WORK = f"`plan`, {len(RELEASES)} unchanged releases of a chart in Git, second run / `helm template` of each"


def measure(runs):
    if not (helm := shutil.which("helm")):
        skipped(WORK, "helm is not on the PATH")
        return
    with bench() as on:
        source = repository(on.sandbox.directory / "releases")
        namespace = on.up(source, "direct")
        assert on.pod_count(namespace) == len(RELEASES) * PODS

        def plan():
            return on.raysync("plan", source, "-n", namespace, "--detailed-exitcode")

        def template(name):
            return run(helm, "template", name, source / "chart", "-n", namespace, "-f", source / f"values/{name}.yaml")

        times = in_turn(runs, {"raysync": plan, "helm": lambda: sum(map(template, RELEASES))})
    ratio_row(WORK, times["raysync"], times["helm"], 0.3)


def repository(folder):
    entries = (f"  - {{name: {name}, chart: ./chart, values: [values/{name}.yaml]}}\n" for name in RELEASES)
    files = {
        "raysync.yaml": "releases:\n" + "".join(entries),
        "chart/Chart.yaml": "apiVersion: v2\nname: ray\nversion: 1.0.0\n",
        "chart/values.yaml": "workers: 1\n",
        "chart/templates/cluster.yaml": CLUSTER,
        "chart/templates/settings.yaml": SETTINGS,
    }
    files |= {f"values/{name}.yaml": f"workers: {PODS - 1}\nlabels:\n  team: {name}\n" for name in RELEASES}
    GitRepo(folder).commit(files)
    return folder
