"""A plan in a file: the specs, the consent given, and the bounds that were shown. This is a stored format."""

from collections import Counter

from msgspec import Struct

from raysync import json_codec
from raysync.document import SAVED_PLAN_KIND, Document, Json, Revision, Source
from raysync.plan.desired import selected_companions
from raysync.plan.model import Consequence, Plan
from raysync.plan.options import Options
from raysync.plan.shown import ShownCluster, ShownPlan, interrupted_by_group, writes_of
from raysync.plan.shown_workload import ShownWorkload
from raysync.problems import Failure, errors_in
from raysync.spec import load, manifest_digest
from raysync.spec.model import Desired, Key, ObjectId, WorkloadKind
from raysync.state.labels import Owner
from raysync.state.target import ClusterIdentity, Target
from raysync.values import replace

# A plan has the lowest format that holds it, so a release refuses only a plan of which it would pass a part over.
FORMAT = 3
_WITHOUT_WORKLOADS = 1
_WITH_WORKLOADS = 2
_FLAGS = {
    "replaceHead": "replace_head",
    "interrupt": "interrupt",
    "prune": "prune",
    "allowEmpty": "allow_empty",
    "adopt": "adopt",
    "createNamespace": "create_namespace",
}


class SavedPlan(Struct, frozen=True):
    options: Options
    revision: Revision
    desired: Desired
    shown: ShownPlan
    # None in a plan that an earlier release saved.
    made_for: ClusterIdentity | None


def dump_plan(plan: Plan, desired: Desired, made_for: ClusterIdentity | None = None) -> bytes:
    options, revision = plan.options, plan.revision
    specs = {cluster.key: cluster for cluster in desired.clusters}
    clusters = [
        {
            "namespace": each.key.namespace,
            "name": each.key.name,
            "file": each.file,
            "manifest": specs[each.key].manifest if each.key in specs else None,
            "driver": each.driver,
            "before": each.before,
            "after": each.after,
            "deletes": [
                {"group": group, "hash": old, "pods": pods} for (group, old), pods in sorted(each.bounds.items())
            ],
            "interrupts": interrupted_by_group(each),
            "endsJobs": sorted(each.ends_jobs),
            "writes": sorted(writes_of(each)),
        }
        for each in plan.clusters
    ]
    companions = [
        {"file": each.effect.file, "manifest": companion.body, "before": each.before}
        for each, companion in zip(plan.companions, selected_companions(desired, options), strict=True)
    ]
    content = {
        "kind": SAVED_PLAN_KIND,
        "formatVersion": _format_for(plan, desired),
        "app": options.owner.app,
        "stateNamespace": options.owner.state_namespace,
        "namespace": options.namespace,
        "driver": options.driver,
        "maxPrune": options.max_prune,
        **{key: getattr(options, name) for key, name in _FLAGS.items()},
        # Narrowing may have left out every cluster of a source that is not empty.
        "allowEmpty": options.allow_empty or bool(desired.clusters or desired.workloads),
        "revision": {"commit": revision.commit, "subject": revision.subject, "uncommitted": revision.uncommitted},
        "committed": {"author": revision.author, "time": revision.time},
        "clusters": clusters,
        "companions": companions,
    }
    if content["formatVersion"] != _WITHOUT_WORKLOADS:
        content["kinds"] = sorted(desired.workload_kinds)
        content["workloads"] = _workload_entries(plan, desired)
    if plan.absent.objects:
        content["pruneCompanions"] = desired.prunes_companions
        content["companionKinds"] = sorted(desired.companion_kinds)
        pruned = dict(plan.pruned)
        content["departed"] = [each._asdict() | {"deletes": pruned.get(each)} for each in plan.absent.objects]
    if made_for:
        content["kubernetes"] = {
            "context": made_for.target.context,
            "server": made_for.target.server,
            "authorityDigest": made_for.authority_digest,
            "namespaceUids": dict(made_for.namespace_uids),
        }
    return json_codec.encode_indented(content)


def _format_for(plan: Plan, desired: Desired) -> int:
    companions = selected_companions(desired, plan.options)
    if plan.pruned or any(each.is_listed or each.is_namespace for each in companions):
        return FORMAT
    return _WITH_WORKLOADS if plan.workloads else _WITHOUT_WORKLOADS


def _workload_entries(plan: Plan, desired: Desired) -> list[Json]:
    manifests = {(each.kind, each.key): each.manifest for each in desired.workloads}
    entries = []
    for each in plan.workloads:
        shown, manifest = ShownWorkload.of(each), manifests.get((each.kind, each.key))
        # A change that waits for a job has no `after` yet.
        records = shown.records | {manifest_digest(manifest) if manifest else ""}
        entries.append(
            {
                "kind": each.kind,
                "namespace": each.key.namespace,
                "name": each.key.name,
                "file": each.file,
                "manifest": manifest,
                "records": sorted(records),
                "consequence": shown.consequence,
                "ends": sorted(shown.ends),
                "writes": sorted(shown.writes),
            }
        )
    return entries


def _shown_workloads(entries: list[Json]) -> dict[tuple[WorkloadKind, Key], ShownWorkload]:
    return {
        (WorkloadKind(each["kind"]), Key(each["namespace"], each["name"])): ShownWorkload(
            frozenset(each["records"]),
            Consequence(each["consequence"]) if each["consequence"] else None,
            frozenset(each["ends"]),
            frozenset(each["writes"]),
        )
        for each in entries
    }


def load_plan(data: bytes, file: str) -> SavedPlan:
    try:
        content = json_codec.decode(data)
        if content["kind"] != SAVED_PLAN_KIND:
            raise KeyError("kind")
        if content["formatVersion"] > FORMAT:
            cause = f"{file} has format {content['formatVersion']}, and this raysync reads up to {FORMAT}"
            raise Failure(cause, "Upgrade raysync, or make the plan again with this one.")
        return _decode(content)
    except (KeyError, TypeError, ValueError):
        raise Failure(
            f"{file} is not a saved plan, or is damaged", "Write one with `raysync plan --out FILE`."
        ) from None


def _decode(content: Json) -> SavedPlan:
    has_workloads = content["formatVersion"] > _WITHOUT_WORKLOADS
    kinds, workloads = (content["kinds"], content["workloads"]) if has_workloads else ([], [])
    entries = [each for each in (*content["clusters"], *workloads, *content["companions"]) if each["manifest"]]
    source = Source(tuple(Document(each["manifest"], each["file"]) for each in entries))
    companion_kinds = {each["manifest"]["kind"] for each in content["companions"]}
    desired = load(source, content["namespace"], companion_kinds, manage=kinds)
    if errors := errors_in(desired.problems):
        raise Failure(errors)
    wanted = {cluster.key: manifest_digest(cluster.manifest) for cluster in desired.clusters}
    clusters = {}
    for each in content["clusters"]:
        key = Key(each["namespace"], each["name"])
        clusters[key] = ShownCluster(
            each["driver"],
            frozenset({each["before"], each["after"], wanted.get(key, "")}),
            Counter({(entry["group"], entry["hash"]): int(entry["pods"]) for entry in each["deletes"]}),
            Counter({group: int(pods) for group, pods in dict(each["interrupts"]).items()}),
            frozenset(each["endsJobs"]),
            frozenset(each["writes"]) if "writes" in each else None,
        )
    options = Options(Owner(content["app"], content["stateNamespace"]), content["namespace"], content["driver"])
    flags: Json = {name: content[key] is True for key, name in _FLAGS.items()}
    before = (each["before"] for each in content["companions"])
    companions = dict(zip(((each.kind, each.key) for each in desired.companions), before, strict=True))
    shown = ShownPlan(clusters, companions, _shown_workloads(workloads))
    reach: Json = {"only": frozenset(clusters), "only_workloads": frozenset(shown.workloads)}
    departed = {
        ObjectId(each["kind"], each["namespace"], each["name"]): each["deletes"] for each in content.get("departed", ())
    }
    reach["only_departed"] = frozenset(departed)
    reach["only_pruned"] = frozenset((each, before) for each, before in departed.items() if before)
    if departed:
        kinds_on = frozenset(map(str, content["companionKinds"]))
        desired = replace(desired, prunes_companions=content["pruneCompanions"] is True, companion_kinds=kinds_on)
    revision, committed = content["revision"], content.get("committed", {"author": "", "time": ""})
    return SavedPlan(
        replace(options, max_prune=int(content["maxPrune"]), **reach, **flags),
        Revision(
            revision["commit"],
            revision["subject"],
            revision["uncommitted"],
            str(committed["author"]),
            str(committed["time"]),
        ),
        replace(desired, problems=()),
        shown,
        _identity_from(content["kubernetes"]) if "kubernetes" in content else None,
    )


def _identity_from(content: Json) -> ClusterIdentity:
    target = Target(content["context"], content["server"])
    return ClusterIdentity(target, dict(content["namespaceUids"]), content["authorityDigest"])
