"""The inventory's pages, and what becomes of a companion that the source no longer has."""

import base64
import random
from types import SimpleNamespace

import pytest

from raysync.document import Document, PruneHold, Source
from raysync.plan.inventory import recording
from raysync.plan.inventory.absent import Absent, DesiredAbsent, ObservedAbsent, departed_from, plan_absent, restorable
from raysync.plan.inventory.use import User
from raysync.plan.lookups import Forbidden
from raysync.plan.options import Options
from raysync.plan.steps import Verb
from raysync.problems import Problem
from raysync.spec import Key, load
from raysync.state.inventory import DATA_KEY, inventory_from
from raysync.state.kinds import Kind
from raysync.state.labels import Owner
from raysync.state.record import packed
from raysync.state.snapshot import Object
from raysync.values import replace
from tests.support.companions import batch_job, binding, config_map, ingress, manifest, mounting, namespace_with, role
from tests.support.manifests import cluster

OWNER = Owner("app", "default")
OPTIONS = Options(OWNER, "default", prune=True)
KINDS = ("Role", "RoleBinding", "Ingress", "Namespace", "Job", "SealedSecret", "NetworkPolicy")
HOLD = PruneHold(Problem("a HelmRelease could be describing it"), frozenset({"default"}))
ACCOUNT = {"kind": "ServiceAccount", "name": "runner"}


def source(*bodies, kinds=KINDS):
    documents = tuple(Document(body, "all.yaml") for body in bodies)
    return replace(load(Source(documents), "default", ["RayJob"], kinds), prunes_companions=True)


def take(steps, secrets):
    for step in sorted(steps, key=lambda step: step.stage):
        if step.verb is Verb.DELETE:
            del secrets[step.key]
        else:
            secrets[step.key] = secrets.get(step.key, step.body) | {"data": step.body["data"]}
    return inventory_from(secrets.values())


def inventory_of(*bodies):
    return take(recording.record(inventory_from([]), source(*bodies).companions, (), OWNER), {})


def noise(size, seed):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def test_a_large_source_is_split_and_no_crash_loses_an_entry_that_moves(monkeypatch):
    monkeypatch.setattr(recording, "PAGE_BYTES", 4000)
    secrets, inventory = {}, inventory_from([])
    for seed in range(12):
        sizes = random.Random(seed).choices([10, 900, 2500], k=8)
        wanted = source(*(config_map(f"c{n}", noise(size, n)) for n, size in enumerate(sizes))).companions
        steps = sorted(recording.record(inventory, wanted, (), OWNER), key=lambda step: step.stage)
        for done in range(len(steps) + 1):
            crashed = dict(secrets)
            partial = take(steps[:done], crashed)
            assert partial.entries.keys() >= inventory.entries.keys()
            resumed = take(recording.record(partial, wanted, (), OWNER), crashed)
            assert [entry.body for _, entry in sorted(resumed.entries.items())] == [each.body for each in wanted]
        inventory = take(steps, secrets)
        assert recording.record(inventory, wanted, (), OWNER) == []
        assert all(len(base64.b64decode(*each["data"].values())) <= 4000 for each in secrets.values())
    assert 1 < len(inventory.pages) <= 8


def test_an_object_too_large_for_a_page_is_noted_without_its_manifest(monkeypatch):
    monkeypatch.setattr(recording, "PAGE_BYTES", 1000)
    assert [each.body for each in inventory_of(config_map("a", noise(2000, 0))).entries.values()] == [None]


@pytest.mark.parametrize(
    ("content", "remedy"),
    [({"format": 2}, "Upgrade"), ({"format": 1, "objects": [{"kind": 1}]}, "kubectl delete"), ([], "kubectl delete")],
)
def test_a_page_that_cannot_be_read_is_a_warning_and_leaves_nothing_to_prune(content, remedy):
    metadata = {"name": "raysync.app.1-inventory", "namespace": "default"}
    inventory = inventory_from([{"metadata": metadata, "data": packed(content, DATA_KEY)}])
    assert not inventory.entries and not inventory.problem.is_error and remedy in inventory.problem.remedy


def test_nothing_has_left_a_source_that_is_invalid_or_seen_in_part():
    inventory, valid = inventory_of(config_map("a")), source(cluster())
    assert len(departed_from(valid, inventory, OPTIONS)) == 1
    assert not departed_from(replace(valid, problems=(Problem("broken"),)), inventory, OPTIONS)
    for narrowing in ({"clusters": ("ray",)}, {"only": frozenset()}, {"namespaces": frozenset({"other"})}):
        assert not departed_from(valid, inventory, replace(OPTIONS, **narrowing))
    assert recording.record(inventory, (), (), OWNER) == []


def test_sync_restores_neither_a_job_nor_what_it_may_not_write():
    bodies = [config_map("a"), config_map("b", namespace="other"), role("c"), batch_job("d")]
    inventory = inventory_of(*bodies, manifest("RayJob", "e", "ray.io/v1"))
    sync = replace(OPTIONS, continuous=True, namespaces=frozenset({"default"}))
    assert [each.key.name for each in restorable(None, inventory, sync)] == ["a"]


def test_a_new_value_in_an_ignored_field_neither_rewrites_the_inventory_nor_replaces_the_first():
    def rendered(value, **metadata):
        return config_map("a", value, annotations={"raysync.dev/ignore-fields": "data.value"}, **metadata)

    inventory = inventory_of(rendered("first"))
    assert recording.record(inventory, source(rendered("second")).companions, (), OWNER) == []
    [step] = recording.record(inventory, source(rendered("third", labels={"a": "b"})).companions, (), OWNER)
    [entry] = inventory_from([{"metadata": {"name": step.key.name}, "data": step.body["data"]}]).entries.values()
    assert (entry.body["data"], entry.body["metadata"]["labels"]) == ({"value": "first"}, {"a": "b"})


def pod(phase="Running", labels=None, **spec):
    metadata = {"name": "p", "uid": "p", "labels": labels or {}}
    return {"metadata": metadata, "spec": {"containers": [], **spec}, "status": {"phase": phase}}


def pruning(*bodies, left=None, pods=(), options=OPTIONS, marks=None, status=None, others=(), observed=None, **desired):
    """What becomes of `bodies`, which are live, if the source is now `left`."""
    inventory, live, objects = inventory_of(*bodies), {}, []
    for entry in inventory.entries.values():
        metadata = {"uid": "u", "labels": OWNER.labels, "annotations": {"raysync.dev/companion": "x"}, **(marks or {})}
        live[entry.id] = Object(entry.body | {"metadata": entry.body["metadata"] | metadata, "status": status}, "u", 7)
        objects.append(Absent(entry, Kind(entry.api_version, entry.kind, f"{entry.kind.lower()}s")))

    def listing(kind, namespace, cache_key):
        if pods is None:
            raise Forbidden
        return list(pods) if kind.name == "Pod" else [each for each in bodies if each["kind"] == kind.name]

    wanted = DesiredAbsent(tuple(objects), left or source(cluster()), **desired)
    by_name = {(each["kind"], each["metadata"]["name"]): Object(each, "other", 1) for each in others}
    lookups = SimpleNamespace(listing=listing, now=lambda: 0, get=lambda kind, key: by_name.get((kind.name, key.name)))
    return plan_absent(wanted, ObservedAbsent(inventory, live, **(observed or {})), options, lookups)


def deleted(plan):
    return sorted(step.kind.name for step in plan.steps if step.verb is Verb.DELETE and step.kind.name != "Inventory")


def test_an_unused_companion_is_deleted_as_it_was_seen_and_then_forgotten():
    delete, forget = pruning(config_map("a"), pods=[pod("Succeeded", **mounting("a"))]).steps
    assert (delete.kind.name, delete.uid, delete.version) == ("ConfigMap", "u", 7)
    assert forget.kind.name == "Inventory" and forget.stage > delete.stage


@pytest.mark.parametrize(
    ("body", "circumstances", "says"),
    [
        (manifest("PersistentVolumeClaim", "a"), {}, "never pruned"),
        (namespace_with("a"), {}, "never pruned"),
        (manifest("RayJob", "a", "ray.io/v1"), {}, "never pruned"),
        (
            config_map("a"),
            {"marks": {"annotations": {"raysync.dev/companion": "x", "raysync.dev/prune": "false"}}},
            "false",
        ),
        (ingress("a"), {"left": source(cluster(), kinds=())}, "no longer switched on"),
        (config_map("a"), {"left": replace(source(cluster()), prunes_companions=False)}, "pruneCompanions: true"),
        (config_map("a"), {"left": source(cluster(), manifest("Configmaps", "a"))}, "misspelt"),
        (config_map("a"), {"left": replace(source(cluster()), prune_holds=(HOLD,))}, "could be describing"),
        (config_map("a"), {"options": replace(OPTIONS, prune=False)}, "pass --prune"),
        (role("a"), {"options": replace(OPTIONS, continuous=True)}, "--allow-kind Role"),
        (config_map("a"), {"pods": [pod(**mounting("a"))]}, "the pod p uses it"),
        (config_map("a"), {"pods": None}, "no permission"),
        (
            config_map("a"),
            {"observed": {"records": [User("a record", "default", {"old": mounting("a")})]}},
            "a record uses it",
        ),
        (config_map("a"), {"observed": {"records": [User("a damaged record", "default", None)]}}, "a damaged record"),
        (manifest("Secret", "a"), {"pods": [pod(imagePullSecrets=[{"name": "a"}])]}, "the pod p"),
        (
            manifest("Secret", "a"),
            {"pods": [pod(volumes=[{"csi": {"nodePublishSecretRef": {"name": "a"}}}])]},
            "the pod p",
        ),
        (config_map("a"), {"shown": frozenset()}, "did not show"),
    ],
)
def test_a_companion_stays_and_the_plan_says_why(body, circumstances, says):
    plan = pruning(body, **circumstances)
    [only] = plan.objects.values()
    assert not plan.steps and not plan.changed and says in str(only.note)


@pytest.mark.parametrize(
    "subject",
    [
        ACCOUNT,
        {"kind": "User", "name": "system:serviceaccount:default:runner"},
        {"kind": "Group", "name": "system:serviceaccounts:default"},
    ],
)
def test_the_permissions_of_an_account_in_use_stay(subject):
    bodies = manifest("ServiceAccount", "runner"), role("a"), binding("a", subject)
    assert deleted(pruning(*bodies, pods=[pod(serviceAccountName="runner")])) == []


def test_the_permissions_of_an_unused_account_go():
    bodies = manifest("ServiceAccount", "runner"), role("a"), binding("a", ACCOUNT)
    assert deleted(pruning(*bodies, pods=[pod()])) == ["Role", "RoleBinding", "ServiceAccount"]


@pytest.mark.parametrize(
    "marks",
    [
        {"labels": {}},
        {"labels": Owner("other", "default").labels},
        {"annotations": {"raysync.dev/companion": "workload"}},
    ],
)
def test_what_is_no_longer_this_apps_companion_is_only_forgotten(marks):
    plan = pruning(config_map("a"), marks=marks)
    assert not plan.objects and [step.kind.name for step in plan.steps] == ["Inventory"]


@pytest.mark.parametrize(
    ("circumstances", "remedy"), [({"other_deletions": 2}, "--max-prune 4"), ({"left": source()}, "--allow-empty")]
)
def test_the_limits_on_pruning_clusters_hold_for_companions(circumstances, remedy):
    plan = pruning(config_map("a"), config_map("b"), **circumstances)
    assert not plan.steps and [remedy in block.problem.remedy for block in plan.blocks] == [True, True]


@pytest.mark.parametrize(
    ("key", "value", "stays"),
    [
        ("helm.sh/resource-policy", "keep", True),
        ("helm.sh/resource-policy", " Keep", True),
        ("helm.sh/resource-policy", "delete", False),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled", True),
        ("argocd.argoproj.io/sync-options", "Validate=false, Prune=false", True),
        ("argocd.argoproj.io/sync-options", "Validate=false", False),
    ],
)
def test_what_another_tool_was_told_to_keep_is_kept(key, value, stays):
    plan = pruning(config_map("a"), marks={"annotations": {"raysync.dev/companion": "x", key: value}})
    [only] = plan.objects.values()
    assert (not deleted(plan), key in str(only.note)) == (stays, stays)


@pytest.mark.parametrize(("owner", "gone"), [("u", []), ("another", ["SealedSecret"])])
def test_the_owner_of_a_secret_in_use_stays_since_the_secret_would_go_with_it(owner, gone):
    made = manifest("Secret", "made", metadata={"ownerReferences": [{"uid": owner}]})
    user = pod(volumes=[{"secret": {"secretName": "made"}}])
    assert deleted(pruning(manifest("SealedSecret", "a", "bitnami.com/v1alpha1"), pods=[user], others=[made])) == gone


@pytest.mark.parametrize(("status", "gone"), [("False", []), ("True", ["Job"])])
def test_a_job_with_no_pod_stays_until_it_has_ended(status, gone):
    plan = pruning(batch_job("a"), status={"conditions": [{"type": "Complete", "status": status}]})
    assert deleted(plan) == gone


@pytest.mark.parametrize(("is_applied", "gone"), [(False, []), (True, ["Ingress"])])
def test_a_companion_stays_until_its_successor_is_applied(is_applied, gone):
    left = source(cluster(), ingress("a") | {"apiVersion": "networking.k8s.oi/v1"}, config_map("refused"))
    applied = {("Ingress.networking.k8s.oi", Key("default", "a")): is_applied}
    applied["ConfigMap", Key("default", "refused")] = False
    assert deleted(pruning(ingress("a"), left=left, observed={"applied": applied})) == gone


@pytest.mark.parametrize(
    "body",
    [
        manifest("Service", "a", spec={"selector": {"team": "ml"}}),
        manifest("NetworkPolicy", "a", "networking.k8s.io/v1", spec={"podSelector": {"matchLabels": {"team": "ml"}}}),
    ],
)
def test_what_selects_the_pods_of_a_cluster_that_also_left_stays_as_long_as_they_do(body):
    def gone(cluster_name, team):
        pods = [pod(labels={"ray.io/cluster": cluster_name, "team": team})]
        recorded = [(OWNER, Key("default", "ray")), (OWNER, Key("default", "old"))]
        return bool(deleted(pruning(body, pods=pods, observed={"recorded": recorded})))

    assert not gone("old", "ml") and not gone("old-abcde", "ml")
    assert gone("ray", "ml") and gone("old", "other")
