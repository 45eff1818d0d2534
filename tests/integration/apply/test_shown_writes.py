"""Over seeded edits in Git and by hand, apply changes no field of a live object that its plan did not show.

The fields are found by comparing what the API server holds before and after, with no help from raysync.
"""

import copy
import os
import random

import pytest

from tests.support.app import App
from tests.support.manifests import cluster, group, head

SEEDS = range(int(os.environ.get("RAYSYNC_SHOWN_SEEDS", "1")))
KINDS = {"RayCluster": "rayclusters", "Service": "services", "ConfigMap": "configmaps", "Pod": "pods"}
# The server chooses these when a Service's type changes.
ALLOCATED = ("nodePort", "externalTrafficPolicy", "clusterIP", "ipFamil", "allocateLoadBalancerNodePorts")
# raysync's own marks, and how it names pods to the operator.
BOOKKEEPING = ("raysync.dev/", "scaleStrategy")
OWN_NOTES = ("raysync.default.state", "raysync.default.history")
WORDS = ("one", "two", "two words", None)


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


def first_source():
    metadata = {"labels": {"team": "one"}, "annotations": {"note": "one"}}
    ports = [{"name": "web", "port": 80, "appProtocol": "http"}]
    documents = {
        "ray": cluster(group("a", 1), head=head(), **metadata, headServiceAnnotations={"lb": "one"}),
        "map": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", **metadata}, "data": {}},
        "web": {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "web", **metadata},
            "spec": {"ports": ports},
        },
    }
    documents["web"]["spec"] |= {"selector": {"app": "web"}, "publishNotReadyAddresses": True}
    return {name: copy.deepcopy(each) for name, each in documents.items()}


def put(mapping, key, value):
    """The key goes if there is no value, or it has that one already."""
    if value is None or mapping.get(key) == value:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def git_edits(source, rng):
    spec, web, word = source["ray"]["spec"], source["web"]["spec"], rng.choice(WORDS)
    groups = spec["workerGroupSpecs"]
    return [
        lambda: put(source["ray"]["metadata"]["annotations"], "note", word),
        lambda: put(spec["headServiceAnnotations"], "lb", word),
        lambda: put(spec["headGroupSpec"], "serviceType", "NodePort"),
        lambda: put(groups[0].setdefault("rayStartParams", {}), "temp-dir", "/tmp/two words"),
        lambda: put(groups[0], "replicas", 3 - groups[0]["replicas"]),
        lambda: groups.pop() if len(groups) > 1 else groups.append(group("empty", 0)),
        lambda: put(source["map"]["metadata"]["labels"], "team", "one"),
        lambda: put(source["map"]["data"], "key", word),
        lambda: put(web, "publishNotReadyAddresses", True),
        lambda: put(web["ports"][0], "appProtocol", "http"),
    ]


def hand_edits(app):
    def patch(kind, name, body):
        return lambda: app.kube.patch(kind, name, app.namespace, body)

    def add(path, value):
        return [{"op": "add", "path": path, "value": value}]

    edits = [
        patch("services", "ray-head-svc", {"metadata": {"annotations": {"theirs": "x", "lb": "edited"}}}),
        patch("services", "ray-head-svc", add("/spec/ports/0/appProtocol", "grpc")),
        patch("services", "web", add("/spec/selector/tier", "edited")),
        patch("configmaps", "settings", {"data": {"theirs": "x"}}),
    ]
    if app.driver == "kuberay":
        edits.append(patch("rayclusters", "ray", {"metadata": {"labels": {"team": "edited"}}}))
        edits.append(patch("rayclusters", "ray", add("/spec/workerGroupSpecs/-", group("stray", 0))))
    return edits


def leaves(value, path=""):
    """Items are named as a plan names them."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}")
    elif isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in value):
        for item in value:
            yield from leaves({k: v for k, v in item.items() if k != "name"}, f"{path}[{item['name']}]")
    else:
        yield path.lstrip("."), value


def fields_of(kind, body):
    """By group and path."""
    metadata = {section: body["metadata"].get(section, {}) for section in ("labels", "annotations")}
    parts = {"": {"metadata": metadata, "spec": body.get("spec", {}), "data": body.get("data", {})}}
    if kind == "RayCluster":
        spec = dict(body["spec"])
        parts = {each["groupName"]: each for each in spec.pop("workerGroupSpecs", ())}
        parts |= {"headgroup": spec.pop("headGroupSpec"), "": {"metadata": metadata, **spec}}
    return {(name, path): value for name, part in parts.items() for path, value in leaves(part)}


def live_objects(app):
    return {
        (kind, body["metadata"]["name"]): (body["metadata"]["uid"], fields_of(kind, body))
        for kind, plural in KINDS.items()
        for body in app.kube.list(plural, app.namespace)
        if "deletionTimestamp" not in body["metadata"] and body["metadata"]["name"] not in OWN_NOTES
    }


def is_shown(changes, group_name, path, value):
    for change in (each for each in changes if each["group"] == group_name):
        if change["path"] == "groupName":  # The whole group comes or goes.
            return True
        if f".{path}".endswith(f".{change['path']}") and (not isinstance(value, str) or change["after"] == value):
            return True
    return False


def unshown(plan, before, after):
    (own,) = plan["clusters"]
    effects = {(each["kind"], each["name"]): each for each in (*own["objects"], *plan["companions"])}
    leaving = {name for each in own["groups"] for name in each["replace"] + each["delete"]}
    for (kind, name), (uid, old) in before.items():
        effect = effects.get((kind, name), {})
        new_uid, new = after.get((kind, name), (None, {}))
        if new_uid != uid and not effect.get("recreate"):
            if name not in leaving:
                yield f"{kind} {name} was deleted"
            continue
        changes = effect.get("changes", []) + (own["changes"] if kind == "RayCluster" else [])
        for place in sorted(old.keys() | new.keys()):
            excused = any(part in place[1] for part in (*BOOKKEEPING, *ALLOCATED))
            if old.get(place) != new.get(place) and not excused and not is_shown(changes, *place, new.get(place)):
                yield f"{kind} {name} {place}: {old.get(place)} -> {new.get(place)}"


@pytest.mark.parametrize("operator", ["stand-in"], indirect=True)
@pytest.mark.parametrize("driver", ["direct", "kuberay"])
@pytest.mark.parametrize("seed", SEEDS)
def test_apply_changes_only_what_its_plan_shows(raysync, kube, namespace, tmp_path, operator, driver, seed):
    rng, source, app = random.Random(seed), first_source(), App(raysync, kube, namespace, tmp_path, driver)
    app.up(*source.values())
    for _ in range(6):
        for edit in (*rng.sample(git_edits(source, rng), 4), *rng.sample(hand_edits(app), 2)):
            edit()
        before = live_objects(app)
        plan = app.write(*source.values()).apply("--wait", "-o", "json").json
        assert list(unshown(plan, before, live_objects(app))) == []
    assert not app.planned()["changed"]


def test_a_saved_plan_is_stale_if_it_would_now_write_a_field_that_it_did_not_show(app, kube, namespace, tmp_path):
    app.up(cluster(group(), headServiceAnnotations={"lb": "one"}))
    app.write(cluster(group(replicas=3), headServiceAnnotations={"lb": "one"})).plan("--out", tmp_path / "plan.json")
    edited = kube.patch("services", "ray-head-svc", namespace, {"metadata": {"annotations": {"lb": "edited"}}})

    refused = app.raysync("apply", "--plan", tmp_path / "plan.json", expect=1)
    assert "it would now change annotations.lb of the Service ray-head-svc" in refused.err
    assert kube.get("services", "ray-head-svc", namespace) == edited
