"""Checks on what a manifest leaves to other controllers: the list of ignored fields, and `suspend`."""

from raysync.document import Json
from raysync.problems import Problem
from raysync.spec import annotations as keys
from raysync.spec.findings import Findings, nearest, quoted
from raysync.spec.groups import groups_by_name
from raysync.spec.ignored_fields import ANY, SUSPEND, Path, ignored_paths, listed_in, overlap, parse_path
from raysync.spec.kueue import marks
from raysync.spec.model import HEAD
from raysync.spec.schema.fields import models

_PLACE = ("metadata", "annotations", keys.IGNORE_FIELDS)
_EXAMPLE = "spec.workerGroupSpecs[gpu].replicas or metadata.labels[example.com/team]"
_WORKERS = ("spec", "workerGroupSpecs")
_HASH = ("template", "metadata", "annotations", keys.PREFIX + "hash")

_NEEDED_OF_ANY_OBJECT: tuple[Path, ...] = (
    ("apiVersion",),
    ("kind",),
    ("metadata", "name"),
    ("metadata", "namespace"),
    ("metadata", "labels", keys.PREFIX + "app"),
    ("metadata", "annotations", keys.IGNORE_FIELDS),
)
# With these raysync tells which pods are outdated, and has the operator remove those and no others.
_NEEDED_OF_A_CLUSTER: tuple[Path, ...] = (
    ("spec", "enableInTreeAutoscaling"),
    ("spec", "upgradeStrategy"),
    ("spec", "headGroupSpec", *_HASH),
    (*_WORKERS, ANY, *_HASH),
    *((*_WORKERS, ANY, name) for name in ("groupName", "minReplicas", "maxReplicas", "numOfHosts")),
    *((*_WORKERS, ANY, name) for name in ("scaleStrategy", "suspend")),
)


def check_left_to_others(manifest: Json, findings: Findings) -> None:
    """Of a canonical RayCluster."""
    for text, path in _usable_paths(manifest["metadata"], _NEEDED_OF_A_CLUSTER, findings).items():
        if problem := _unknown_step(manifest, path) or _unknown_group(manifest, path):
            findings.error(_PLACE, f"{quoted(text)}: {problem.cause}", problem.remedy)
    if not manifest["spec"].get("suspend"):
        return
    if marks.queue_of(manifest):
        cause = f"is Kueue's under the label {marks.QUEUE}, so the kuberay driver does not write it"
        findings.warning(SUSPEND, cause, "Remove it. To stop the cluster, set spec.active: false on its Workload.")
    elif SUSPEND in ignored_paths(manifest).values():
        findings.warning(SUSPEND, f"is listed in {keys.IGNORE_FIELDS}, so it is never written", "Remove one of them.")


def check_workload_ignored_fields(manifest: Json, cluster_field: str, findings: Findings) -> None:
    """Of a canonical RayService or RayJob, whose spec has its cluster under `cluster_field`."""
    cluster = {"spec": manifest["spec"].get(cluster_field, {})}
    example = _example_for(manifest["kind"])
    for text, path in _usable_paths(manifest["metadata"], (), findings, example).items():
        problem = _unknown_step(manifest, path)
        if not problem and path[:2] == ("spec", cluster_field) and len(path) > 3:
            problem = _unknown_group(cluster, ("spec", *path[2:]))
        if problem:
            findings.error(_PLACE, f"{quoted(text)}: {problem.cause}", problem.remedy)


def _example_for(kind: str) -> str:
    return _EXAMPLE if kind == "RayCluster" else "spec.suspend or metadata.labels[example.com/team]"


def check_ignored_fields(metadata: Json, findings: Findings) -> None:
    """Of a companion, whose fields raysync does not know."""
    _usable_paths(metadata, (), findings)


def _usable_paths(
    metadata: Json, also_needed: tuple[Path, ...], findings: Findings, example: str = _EXAMPLE
) -> dict[str, Path]:
    usable = {}
    for text in listed_in(metadata.get("annotations", {}).get(keys.IGNORE_FIELDS, "")):
        path = parse_path(text)
        if not path:
            findings.error(_PLACE, f"{quoted(text)} is not the path of a field", f"Write one such as {example}.")
        elif path[-1] == ANY:
            findings.error(_PLACE, f"{quoted(text)} ends in [*]", "Leave that off to name the whole field.")
        elif any(step.startswith(marks.PREFIX) for step in path):
            findings.error(_PLACE, f"{quoted(text)} is Kueue's", "Remove it: what Kueue sets is left alone anyway.")
        elif _is_needed(path, (*_NEEDED_OF_ANY_OBJECT, *also_needed)):
            cause = f"{quoted(text)} is or holds a field that raysync has to write"
            findings.error(
                _PLACE, cause, "Remove it, or name only the fields inside it that the other controller sets."
            )
        else:
            usable[text] = path
    return usable


def _is_needed(path: Path, needed: tuple[Path, ...]) -> bool:
    return any(step.startswith(keys.PREFIX) for step in path) or any(overlap(path, each) for each in needed)


def _unknown_step(manifest: Json, path: Path) -> Problem | None:
    allowed = listed_in(manifest["metadata"].get("annotations", {}).get(keys.ALLOW_UNKNOWN, ""))
    kind, parent, example = manifest["kind"], f"a {manifest['kind']}", _example_for(manifest["kind"])
    for step in path:
        if kind == "any":
            return None
        if kind.startswith("[]") and not _has_names(kind[2:]):
            return Problem(f"the items of {parent} have no names", f"End the path at {parent}.")
        if kind.startswith("[]") and step.isdecimal():
            return Problem(f"the items of {parent} are picked by name", "Write the item's name, or [*] for all.")
        if kind.startswith(("[]", "{}")):
            kind = kind[2:]
        elif kind not in models():
            remedy = f"End the path at {parent}. A key with a dot goes in brackets, as in labels[example.com/team]."
            return Problem(f"{parent} has no fields", remedy)
        elif step in models()[kind].fields:
            kind = models()[kind].fields[step].type
        elif step in allowed:
            return None
        else:
            guess = nearest(step, models()[kind].fields)
            remedy = f'Did you mean "{guess}"?' if guess else f"Write a path such as {example}."
            return Problem(f"{parent} has no field {quoted(step)}", remedy)
        parent = step
    return None


def _has_names(model: str) -> bool:
    return model in models() and not models()[model].fields.keys().isdisjoint(("name", "groupName"))


def _unknown_group(manifest: Json, path: Path) -> Problem | None:
    names = groups_by_name(manifest).keys() - {HEAD}
    if path[:2] != _WORKERS or path[2] == ANY or path[2] in names:
        return None
    guess = nearest(path[2], names)
    remedy = f'Did you mean "{guess}"?' if guess else "Write a group's name, or [*] for all."
    return Problem(f"there is no worker group {quoted(path[2])}", remedy)
