"""Renders manifests, and runs a rendered container's command as the kubelet would."""

import json
import re
import subprocess

from raysync.document import Source
from raysync.render import Identity, cluster_objects
from raysync.source import Location, parse, read_source
from raysync.spec import load
from raysync.state.labels import Owner

OWNER = Owner("prod", "ops")
CLUSTER_ID = "0123abcd"


def only_cluster(source):
    desired = load(source, "default")
    assert len(desired.clusters) == 1, desired.problems
    return desired.clusters[0]


def from_file(path):
    return only_cluster(read_source(Location(str(path))))


def from_manifest(manifest):
    documents, problems = parse(json.dumps(manifest).encode(), "cluster.yaml")
    return only_cluster(Source(tuple(documents), tuple(problems)))


def build(*, head=None, worker=None, container=None, pod=None, metadata=None, **spec):
    """A cluster `c` with one group `w`. `container` and `pod` add to both the head's and the workers'."""
    template = {"spec": {"containers": [{"name": "ray", "image": "rayproject/ray:2.52.0", **(container or {})}]}}
    template["spec"] |= pod or {}
    spec["headGroupSpec"] = {"template": template, **(head or {})}
    spec["workerGroupSpecs"] = [{"groupName": "w", "replicas": 1, "template": template, **(worker or {})}]
    metadata = {"name": "c", **(metadata or {})}
    return from_manifest({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec})


def identity(cluster):
    return Identity(cluster.key, OWNER, CLUSTER_ID)


def render(cluster, kind):
    return [each for each in cluster_objects(identity(cluster), cluster) if each["kind"] == kind]


def pod_of(cluster, group):
    return next(pod for pod in render(cluster, "Pod") if pod["metadata"]["labels"]["ray.io/group"] == group)


def ray_of(cluster, group):
    return pod_of(cluster, group)["spec"]["containers"][0]


def env_of(container):
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container.get("env", ())}


def as_started(container, given):
    """The argv and environment after Kubernetes' `$(NAME)` expansion. `given` stands for every `valueFrom`."""
    env = dict(given)

    def expand(text):
        return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[1] is None else env.get(m[1], m[0]), text)

    for variable in container.get("env", ()):
        if "value" in variable:
            env[variable["name"]] = expand(variable["value"])
    return [expand(part) for part in (*container.get("command", ()), *container.get("args", ()))], env


def run_ray(container, directory, **given):
    """The arguments that `ray` receives. Its process id and environment are left in `directory`."""
    ray = directory / "ray"
    ray.write_text('#!/bin/bash\nprintf "%s\\0" "$@" >"$0.args"; echo $$ >"$0.pid"; env >"$0.env"\n')
    ray.chmod(0o755)
    argv, env = as_started(container, {"PATH": f"{directory}:/usr/bin:/bin", **given})
    with subprocess.Popen(argv, env=env, cwd=directory, stdin=subprocess.DEVNULL) as shell:
        assert shell.wait() == 0
    (directory / "shell.pid").write_text(f"{shell.pid}\n")
    return (directory / "ray.args").read_text().split("\0")[:-1]
