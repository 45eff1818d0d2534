"""Fleets of ten-pod clusters on a sandbox."""

import itertools
from contextlib import contextmanager

import yaml

from benchmarks.measure import RAYSYNC, run, until
from raysync.sandbox import Node, Sandbox
from tests.support.kube import Kube, is_ready
from tests.support.manifests import cluster, group, head
from tests.support.operator import install_crds

PODS = 10


class Bench:
    def __init__(self, sandbox):
        self.sandbox, self.kube = sandbox, Kube(sandbox.kubeconfig)
        self._numbers = itertools.count()

    def namespace(self):
        name = f"bench-{next(self._numbers)}"
        self.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        until(lambda: self.kube.get("serviceaccounts", "default", name))
        return name

    def source(self, clusters, **pod):
        """A folder with a file for each cluster: a head, and groups of six and three workers."""
        folder = self.sandbox.directory / f"source-{next(self._numbers)}"
        folder.mkdir()
        for number in range(clusters):
            groups = group("cpu", 6, **pod), group("large", 3, memory="4Gi", **pod)
            manifest = cluster(*groups, name=f"ray-{number}", head=head(**pod))
            (folder / f"ray-{number}.yaml").write_text(yaml.safe_dump(manifest))
        return folder

    def raysync(self, *words):
        return run(RAYSYNC, *words, kubeconfig=self.sandbox.kubeconfig)

    def kubectl(self, *words):
        return run(self.sandbox.bin_dir / "kubectl", *words, kubeconfig=self.sandbox.kubeconfig)

    def pod_count(self, namespace):
        page = self.kube.request("GET", f"/api/v1/namespaces/{namespace}/pods?limit=1")
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    def up(self, source, driver):
        """A new namespace in which the source is applied."""
        namespace = self.namespace()
        self.raysync("apply", source, "-n", namespace, "--driver", driver, "--yes", "--wait")
        return namespace

    def ready(self, namespace, cluster_name):
        return sum(map(is_ready, self.kube.pods(namespace, f"ray.io/cluster={cluster_name}"))) == PODS


@contextmanager
def bench():
    with Sandbox(
        nodes=[Node(f"node-{number}", cpu="4096", memory="32Ti", pods=4000) for number in range(4)]
    ) as sandbox:
        running = Bench(sandbox)
        install_crds(running.kube)
        yield running
