"""Edits to a RayService, and the check that the operator did with each what the plan said."""

import copy
import json
import random

import yaml

from raysync.plan.model import Consequence
from tests.support.manifests import group, head
from tests.support.workloads import application, service

_GIBIBYTE = ("1073741824", "1Gi")


def first_version(name):
    """It has spellings that are not raysync's own, and that the operator hashes differently."""
    serving_head = head(memory=_GIBIBYTE[0])
    serving_head["template"]["spec"]["containers"][0]["ports"] = [
        {"name": port, "containerPort": number}
        for port, number in (("gcs", 6379), ("dashboard", 8265), ("serve", 8000))
    ]
    return service(
        *(group(each, 1, {"maxReplicas": 5, "rayStartParams": {}}) for each in ("small", "large")),
        name=name,
        head=serving_head,
        applications=[application(deployments=[{"name": "Cart", "num_replicas": 1}])],
        cluster_fields={"enableInTreeAutoscaling": False},
        rayClusterDeletionDelaySeconds=0,
    )


def config_of(manifest):
    return manifest["spec"]["rayClusterConfig"]


def group_of(manifest, name):
    return next(each for each in config_of(manifest)["workerGroupSpecs"] if each["groupName"] == name)


def container_of(group):
    return group["template"]["spec"]["containers"][0]


def edit_serve(manifest, change):
    config = yaml.safe_load(manifest["spec"]["serveConfigV2"])
    change(config["applications"])
    manifest["spec"]["serveConfigV2"] = yaml.safe_dump(config)


def edited(manifest, *edits):
    manifest = copy.deepcopy(manifest)
    for edit in edits:
        edit(manifest)
    return manifest


def nothing(_manifest):
    """Adopts it as it is."""


def reorder_groups(manifest):
    config_of(manifest)["workerGroupSpecs"].reverse()


def respell_quantity(manifest):
    limits = container_of(config_of(manifest)["headGroupSpec"])["resources"]["limits"]
    limits["memory"] = next(each for each in _GIBIBYTE if each != limits["memory"])


def spell_out_default(manifest):
    config_of(manifest)["headGroupSpec"]["serviceType"] = "ClusterIP"


def reformat_serve_config(manifest):
    manifest["spec"]["serveConfigV2"] = json.dumps(yaml.safe_load(manifest["spec"]["serveConfigV2"]), indent=3)


def scale_deployment(manifest):
    def scale(applications):
        applications[0]["deployments"][0]["num_replicas"] += 1

    edit_serve(manifest, scale)


def add_application(manifest):
    edit_serve(manifest, lambda each: each.append(application(f"app{len(each)}", route_prefix=f"/{len(each)}")))


def add_group_in_front(manifest):
    groups = config_of(manifest)["workerGroupSpecs"]
    groups.insert(0, group(f"added{len(groups)}", 1, {"maxReplicas": 5, "rayStartParams": {}}))


def remove_group(manifest):
    config_of(manifest)["workerGroupSpecs"].remove(group_of(manifest, "large"))


def raise_replicas(manifest):
    group_of(manifest, "small")["replicas"] += 1


def raise_bound(manifest):
    group_of(manifest, "small")["maxReplicas"] += 1


def add_toleration(manifest):
    tolerations = group_of(manifest, "small")["template"]["spec"].setdefault("tolerations", [])
    tolerations.append({"key": f"taint{len(tolerations)}", "operator": "Exists"})


def annotate_serve_service(manifest):
    manifest["spec"]["serveService"] = {"metadata": {"annotations": {"example.com/team": "shop"}}}


def change_image(manifest):
    container_of(group_of(manifest, "small"))["image"] += "-next"


def revert_image(manifest):
    container = container_of(group_of(manifest, "small"))
    container["image"] = container["image"].removesuffix("-next")


def annotate_head(manifest):
    annotations = config_of(manifest)["headGroupSpec"]["template"]["metadata"]["annotations"]
    annotations["example.com/restart"] = annotations.get("example.com/restart", "") + "x"


def forbid_upgrades(manifest):
    manifest["spec"]["upgradeStrategy"] = {"type": "None"}


def allow_upgrades(manifest):
    manifest["spec"]["upgradeStrategy"] = {"type": "NewCluster"}


def suspend(manifest):
    manifest["spec"]["suspend"] = True


def resume(manifest):
    del manifest["spec"]["suspend"]


COSMETIC = (reorder_groups, respell_quantity, spell_out_default, reformat_serve_config)
_REAL = (scale_deployment, add_application, add_group_in_front, raise_replicas, raise_bound, add_toleration)


def seeded_series(seed, length):
    """Each step is a tuple of edits that are made in one commit. Most have a cosmetic one riding along."""
    chance = random.Random(seed)
    edits = [*_REAL, *COSMETIC, change_image, forbid_upgrades, allow_upgrades]
    return [(nothing,), *((chance.choice(edits), chance.choice([*COSMETIC, nothing])) for _ in range(length))]


def check_prediction(step, decision, afterwards):
    """`decision` was made before the step's write, and `afterwards` once the operator had done all it would."""
    seen, effect = step["outcome"], decision.effect
    consequence = effect.consequence if effect else None
    if seen["new_clusters"]:
        expected = {Consequence.SECOND_CLUSTER if seen["had_traffic"] else Consequence.START}
        assert {each.name: each.create for each in effect.groups if each.create} == seen["new_pods"]
    elif seen["stopped"]:
        expected = {Consequence.STOP}
    elif seen["config_submitted"] or seen["cluster_updated"]:
        expected = {Consequence.IN_PLACE}
        assert {each.name: each.create for each in effect.groups if each.create} == seen["new_pods"]
    else:
        expected = {Consequence.IGNORED, None}
        assert not seen["new_pods"]
    assert consequence in expected
    if consequence is Consequence.IGNORED or (consequence is None and set(seen["lacks"]) - set(seen["lacked"])):
        assert consequence is Consequence.IGNORED
        assert seen["lacks"]
    assert bool(decision.not_live) == bool(afterwards.not_live) == bool(seen["lacks"])
    assert afterwards.patch is None
    assert afterwards.failure is None
    assert bool(afterwards.awaited) == step["held"]
