"""A small valid manifest, edits to it by dotted path, and ways to load the result."""

import copy

import yaml

from raysync.document import Source
from raysync.source import parse
from raysync.spec import load

HEAD = "spec.headGroupSpec"
A = "spec.workerGroupSpecs.0"
B = "spec.workerGroupSpecs.1"
RAY = "template.spec.containers.0"


def group(**fields):
    container = {"name": "ray", "image": "rayproject/ray:2.52.0", "resources": {"limits": {"cpu": "1"}}}
    return {**fields, "template": {"spec": {"containers": [container]}}}


def manifest(edits=None):
    """The cluster `c`, with the groups `a` and `b`. An edit's path is dotted, or a tuple if a key holds a dot."""
    workers = [group(groupName=name, replicas=2) for name in "ab"]
    spec = {"rayVersion": "2.52.0", "headGroupSpec": group(), "workerGroupSpecs": workers}
    result = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "c"}, "spec": spec}
    for path, value in (edits or {}).items():
        put(result, path.split(".") if isinstance(path, str) else path, value)
    return result


def put(owner, path, value):
    for step in path[:-1]:
        owner = owner[int(step)] if isinstance(owner, list) else owner.setdefault(step, {})
    owner[int(path[-1]) if isinstance(owner, list) else path[-1]] = copy.deepcopy(value)


def paths_in(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from paths_in(item, (*path, key))


def annotation(key, value):
    return {("metadata", "annotations", key): value}


def load_text(text, include_kinds=()):
    documents, problems = parse(text.encode(), "cluster.yaml")
    return load(Source(tuple(documents), tuple(problems)), "default", include_kinds)


def load_all(*documents, include_kinds=()):
    return load_text(yaml.safe_dump_all(documents, sort_keys=False), include_kinds)


def only(desired):
    assert not [problem for problem in desired.problems if problem.is_error]
    (found,) = desired.clusters
    return found


def cluster(edits=None):
    return only(load_all(manifest(edits)))


def hashes(found):
    return {each.name: each.template.hash for each in found.groups}


def field(path):
    """A dotted path as problems spell it."""
    return "".join(f"[{step}]" if step.isdecimal() else f".{step}" for step in path.split("."))[1:]
