"""Writes the fixtures of a stored format. Run it as a module, with a new folder such as tests/fixtures/format-2.

Run it once for each new format version. The folders of earlier versions are never written again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from raysync.document import Revision
from raysync.sandbox import Sandbox
from raysync.state.record import Replacement, Request, record_from, secret_from
from raysync.values import replace
from tests.support.cli import ROOT, Raysync
from tests.support.kube import Kube, is_ready
from tests.support.manifests import as_yaml, cluster, group
from tests.support.operator import StandInOperator, install_crds
from tests.support.waiting import eventually

SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"batch": "64"}}
KINDS = {
    "secrets": "Secret",
    "configmaps": "ConfigMap",
    "services": "Service",
    "rayclusters": "RayCluster",
    "pods": "Pod",
}


def example(name):
    return yaml.safe_load((ROOT / "examples/clusters" / f"{name}.yaml").read_text())


def stored(kube, namespace):
    for plural, kind in KINDS.items():
        for item in kube.list(plural, namespace):
            metadata = {
                key: item["metadata"][key] for key in ("name", "labels", "annotations") if key in item["metadata"]
            }
            body = {key: item[key] for key in ("type", "data", "spec") if key in item}
            if "labels" in metadata:
                yield {"apiVersion": item.get("apiVersion", "v1"), "kind": kind, "metadata": metadata, **body}


def freeze(folder, kube, raysync, driver):
    namespace, source = f"frozen-{driver}", f"{driver}.yaml"
    adopted = cluster(group(), name="adopted")
    manifests = [example("hello"), example("training"), example("gang"), SETTINGS]
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    operator = StandInOperator(kube, namespace)
    if driver == "kuberay":
        kube.create(adopted, namespace)
        manifests.append(adopted)
    (folder / source).write_text(as_yaml(*manifests))
    words = [source, "-n", namespace, "--app", "frozen", "--driver", driver]
    raysync("apply", words, "--yes", "--adopt", cwd=folder)
    eventually(lambda: sum(map(is_ready, kube.pods(namespace))) >= (10 if driver == "direct" else 18))
    operator.stop()
    objects = list(stored(kube, namespace))
    (folder / f"{driver}-objects.json").write_text("[\n" + ",\n".join(map(json.dumps, objects)) + "\n]\n")
    if driver == "direct":
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / source).write_text((folder / source).read_text().replace("32Gi", "48Gi"))
            raysync("plan", words, "--out", "plan.json", cwd=scratch)
            plan = json.loads((Path(scratch) / "plan.json").read_text())
            del plan["kubernetes"]  # The tests apply it to another sandbox.
            (folder / "plan.json").write_text(json.dumps(plan, indent=2) + "\n")
    return objects


def in_the_middle_of_everything(secret):
    record = record_from(secret | {"metadata": secret["metadata"] | {"namespace": "frozen-direct"}})
    workers = record.cluster.workers[0].template
    return replace(
        record,
        revision=Revision("3f9c2ab", "Give the workers more memory", True),
        good={"workers": workers.hash},
        retained={workers.hash: workers.body},
        rolling={"workers": 2},
        baseline={"headgroup": "v1-0123456789abcdef"},
        replacing=Replacement("v1-fedcba9876543210", frozenset({"uid-1"}), True),
        blocked=Request("id-1", "head", "replace the head", ("head: image  a -> b",)),
    )


def main(folder):
    folder.mkdir()
    with Sandbox() as sandbox, tempfile.TemporaryDirectory(dir=sandbox.directory) as scratch:
        kube, raysync = Kube(sandbox.kubeconfig), Raysync(sandbox.kubeconfig, Path(scratch))
        install_crds(kube)
        direct, _ = (freeze(folder, kube, raysync, driver) for driver in ("direct", "kuberay"))
    hello = next(each for each in direct if each["metadata"]["name"].endswith("direct.hello"))
    (folder / "record.json").write_text(json.dumps(secret_from(in_the_middle_of_everything(hello))) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as outside_git:
        main(Path(outside_git) / "fixtures")
        shutil.copytree(Path(outside_git) / "fixtures", sys.argv[1])
