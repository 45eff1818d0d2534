"""Makes series of edits to RayServices under the real operator, and notes what it did with each.

To record tests/fixtures/rayservice anew, set RAYSYNC_KUBERAY_OPERATOR and RAYSYNC_CONFORMANCE_DIR and run

    python -m tests.support.service_recorder

A file has one line for each step. Its manifest and scene are merge patches of those in the line before.
"""

import json
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from raysync.merge_patch import merge_patch, patched
from tests.support import service_edits as edit
from tests.support.control_plane import started_control_plane
from tests.support.serve import add_endpoint, operator_with_serve
from tests.support.service_scenes import Planner
from tests.support.waiting import eventually

FIXTURES = Path(__file__).parents[1] / "fixtures" / "rayservice"
_HASH = "ray.io/hash-without-replicas-and-workers-to-delete"
_SEEDS = (1, 2, 3)
# In a step, these two say how it is made: written as kubectl would, or with the new cluster kept from becoming ready.
NAIVE, HELD = "naive", "held"
_SERIES = {
    "cosmetic": [(edit.nothing,), *((each,) for each in edit.COSMETIC), (edit.respell_quantity, edit.scale_deployment)],
    "naive": [(NAIVE, each) for each in (edit.reorder_groups, edit.respell_quantity, edit.spell_out_default)]
    + [(NAIVE, edit.add_group_in_front)],
    "ignored": [
        (edit.raise_replicas,),
        (edit.raise_bound,),
        (edit.annotate_head,),
        (edit.add_toleration,),
        (edit.add_group_in_front,),
        (edit.remove_group, edit.raise_bound),
        (edit.annotate_serve_service,),
        (edit.change_image,),
        (edit.suspend,),
        (edit.resume,),
    ],
    "no-upgrades": [
        (edit.forbid_upgrades, edit.change_image),
        (edit.scale_deployment,),
        (edit.revert_image, edit.allow_upgrades, edit.reorder_groups),
        (edit.forbid_upgrades, edit.change_image),
        (edit.allow_upgrades,),
    ],
    "mid-upgrade": [
        (HELD, edit.change_image),
        (HELD, edit.reorder_groups, edit.scale_deployment),
        (HELD, edit.raise_bound),
        (HELD, edit.add_group_in_front),
        (HELD, edit.annotate_head),
        (edit.nothing,),
    ],
    "revert": [(HELD, edit.change_image), (HELD, edit.revert_image), (edit.nothing,)],
    **{f"seed-{seed}": edit.seeded_series(seed, 8) for seed in _SEEDS},
}


class Series:
    """One RayService, which starts as kubectl made it."""

    def __init__(self, kube, namespace, serve, name):
        self._kube, self._namespace, self._serve, self._name = kube, namespace, serve, name
        self._manifest, self._planner = edit.first_version(name), Planner()

    def run(self, steps):
        """Each step as a fixture holds it, with the decisions before and after it."""
        self._kube.create(self._manifest, self._namespace)
        add_endpoint(self._kube, self._namespace, self._name)
        scene, results = self._settled(held=False), []
        for marks in steps:
            results.append(self._step(scene, marks))
            scene = results[-1][0]["after"]
        return results

    def _step(self, before, marks):
        edits, held = [each for each in marks if callable(each)], HELD in marks
        lacked = _lacks(self._manifest, before, {})
        self._manifest = edit.edited(self._manifest, *edits)
        decision = self._planner.decide(before, self._manifest)
        patch = decision.patch
        if NAIVE in marks:
            patch, self._planner = {"spec": merge_patch(before["service"]["spec"], self._manifest["spec"])}, Planner()
        (self._serve.held.add if held else self._serve.held.discard)(self._name)
        submissions = self._submissions(before)
        if patch:
            self._kube.patch("rayservices", self._name, self._namespace, patch)
        after = self._settled(held)
        outcome = _outcome(before, after) | {
            "config_submitted": self._submissions(before) != submissions,
            "lacked": lacked,
            "lacks": _lacks(self._manifest, after, self._tolerations()),
        }
        step = {"edits": [each.__name__ for each in edits], "naive": NAIVE in marks, "held": held, "outcome": outcome}
        step |= {"manifest": self._manifest, "patch": patch, "before": before, "after": after}
        return step, decision, self._planner.decide(after, self._manifest)

    def _submissions(self, scene):
        return [len(self._serve.configs.get(name, ())) for name in scene["clusters"]]

    def _tolerations(self):
        return {pod["metadata"]["name"]: pod["spec"].get("tolerations", []) for pod in self._kube.pods(self._namespace)}

    def _settled(self, held):
        return eventually(lambda: self._is_settled(scene := self._scene(), held) and scene, timeout=120)

    def _is_settled(self, scene, held):
        service = scene["service"]
        status = service.get("status", {})
        if status.get("observedGeneration") != service["metadata"]["generation"]:
            return False
        if service["spec"].get("suspend"):
            return any(each["type"] == "Suspended" and each["status"] == "True" for each in status["conditions"])
        active, pending = status.get("activeServiceStatus", {}), status.get("pendingServiceStatus", {})
        newest = pending if held else active
        named = {each.get("rayClusterName") for each in (active, pending)} - {None}
        states = {each["status"] for each in newest.get("applicationStatuses", {}).values()}
        if (
            states != {"DEPLOYING" if held else "RUNNING"}
            or len(named) != 1 + held
            or named != scene["clusters"].keys()
        ):
            return False
        # The third look comes after the status of the second has been written.
        if self._serve.looks[newest["rayClusterName"]] < 3:
            return False
        wanted = {
            (name, group["groupName"]): group["replicas"]
            for name, cluster in scene["clusters"].items()
            for group in cluster["spec"]["workerGroupSpecs"]
        }
        return wanted == Counter(tuple(each) for each in scene["pods"].values() if each[1] != "headgroup")

    def _scene(self):
        kube, namespace, origin = self._kube, self._namespace, f"ray.io/originated-from-cr-name={self._name}"
        service = kube.get("rayservices", self._name, namespace)
        status = service.get("status", {})
        for side in ("activeServiceStatus", "pendingServiceStatus"):
            status.get(side, {}).pop("rayClusterStatus", None)
        clusters, services = (
            {each["metadata"]["name"]: _trimmed(each) for each in kube.list(plural, namespace, origin)}
            for plural in ("rayclusters", "services")
        )
        found = {pod["metadata"]["name"]: pod["metadata"]["labels"] for pod in kube.pods(namespace)}
        pods = {name: [each["ray.io/cluster"], each["ray.io/group"]] for name, each in found.items()}
        return {
            "service": _trimmed(service) | {"status": status},
            "clusters": clusters,
            "services": {name: {"metadata": each["metadata"]} for name, each in services.items() if "-serve-" in name},
            "pods": {name: each for name, each in pods.items() if each[0] in clusters},
        }


def _trimmed(found):
    metadata = {key: value for key, value in found["metadata"].items() if key in ("name", "generation", "annotations")}
    return {"kind": found.get("kind", ""), "metadata": metadata, "spec": found["spec"]}


def _outcome(before, after):
    old, new = before["clusters"], after["clusters"]
    hashes = [{name: side[name]["metadata"]["annotations"][_HASH] for name in old.keys() & new} for side in (old, new)]
    return {
        "had_traffic": "rayClusterName" in before["service"]["status"].get("activeServiceStatus", {}),
        "new_clusters": len(new.keys() - old.keys()),
        "new_pods": dict(Counter(group for name, (_, group) in after["pods"].items() if name not in before["pods"])),
        "cluster_updated": hashes[0] != hashes[1],
        "stopped": bool(old) and not new,
    }


def _lacks(manifest, scene, tolerations):
    """What the edits ask for and the newest cluster, its pods or the Service do not have."""
    status = scene["service"]["status"]
    names = (status.get(side, {}).get("rayClusterName") for side in ("pendingServiceStatus", "activeServiceStatus"))
    if not (cluster := next(filter(None, names), None)):
        return []
    wanted, actual = _edited_values(edit.config_of(manifest)), _edited_values(scene["clusters"][cluster]["spec"])
    lacks = [name for name in {*wanted, *actual} if wanted.get(name) != actual.get(name)]
    for pod, (owner, group) in scene["pods"].items():
        asked = wanted.get(f"{group} tolerations") or []
        if owner == cluster and any(each not in tolerations.get(pod, asked) for each in asked):
            lacks.append(f"{group} tolerations")
    service = scene["services"][f"{manifest['metadata']['name']}-serve-svc"]["metadata"]
    if service.get("annotations") != manifest["spec"].get("serveService", {}).get("metadata", {}).get("annotations"):
        lacks.append("Service annotations")
    return sorted(set(lacks))


def _edited_values(config):
    values = {"head annotations": config["headGroupSpec"]["template"].get("metadata", {}).get("annotations") or None}
    for group in config["workerGroupSpecs"]:
        found = {key: group[key] for key in ("replicas", "maxReplicas")}
        found |= {
            "image": edit.container_of(group)["image"],
            "tolerations": group["template"]["spec"].get("tolerations"),
        }
        values |= {f"{group['groupName']} {key}": value for key, value in found.items()}
    return values


def run_together(kube, namespace, serve, series):
    """By name, the results of each series. Most of the time is spent waiting for the operator's next round."""
    with ThreadPoolExecutor(len(series)) as pool:
        runs = {name: pool.submit(Series(kube, namespace, serve, name).run, steps) for name, steps in series.items()}
    return {name: run.result() for name, run in runs.items()}


def read(file):
    first, *lines = map(json.loads, file.read_text().splitlines())
    manifest, scene = {}, first
    for line in lines:
        manifest, before, scene = patched(manifest, line["manifest"]), scene, patched(scene, line["after"])
        yield line | {"manifest": manifest, "before": before, "after": scene}


def _write(file, steps):
    manifest, lines = {}, [steps[0]["before"]]
    for step in steps:
        differences = {
            "manifest": merge_patch(manifest, step["manifest"]),
            "after": merge_patch(step["before"], step["after"]),
        }
        lines.append({key: value for key, value in step.items() if key != "before"} | differences)
        manifest = step["manifest"]
    file.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


def main():
    FIXTURES.mkdir(exist_ok=True)
    with (
        started_control_plane(with_crds=True) as (sandbox, kube),
        tempfile.TemporaryDirectory() as directory,
        operator_with_serve(sandbox, "default", Path(directory)) as serve,
    ):
        for name, results in run_together(kube, "default", serve, _SERIES).items():
            _write(FIXTURES / f"{name}.jsonl", [step for step, _, _ in results])


if __name__ == "__main__":
    main()
