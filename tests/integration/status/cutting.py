"""Cuts the films of `tests.integration.status.staging` down to scenes: python -m tests.integration.status.cutting DIR

A scene has one line for each object, and one more whenever it changes. Whatever no diagnosis reads is left out.
"""

import json
import re
import sys
from pathlib import Path

from raysync.spec import cluster_from
from raysync.state.record import record_from
from tests.support.kube import is_ready
from tests.support.replay import SCENES

KEPT = """
metadata name namespace uid labels annotations creationTimestamp deletionTimestamp finalizers ownerReferences kind
spec status nodeName nodeSelector schedulerName schedulingGates restartPolicy volumes persistentVolumeClaim
claimName hostAliases containers initContainers image command args resources limits phase reason message podIP
conditions type lastTransitionTime containerStatuses initContainerStatuses ready restartCount state lastState
involvedObject fieldPath count firstTimestamp lastTimestamp eventTime selector ports port targetPort clusterIP
endpoints hard used allocatable taints
"""
WHOLE = "labels selector nodeSelector resources state lastState hard used taints hostAliases"
LABELS = re.compile(
    r"ray\.io/(cluster|group|node-type|identifier)$|raysync\.dev/(app|state-namespace|hash)|.*kubernetes\.io/(name|created-by|service-name)"
)
ROUTINE_EVENTS = re.compile(r"Created|Scheduled|Started|Deleted")
SUBSTITUTES = {
    r"https?://127\.0\.0\.1:\d{5}/": "http://registry.example/",
    r"127\.0\.0\.1:\d{5}/": "",
    r"tcp 127\.0\.0\.1:\d{5}": "tcp 127.0.0.1:5000",
    r'Failed to determine local IP [^\\"]*': "Failed to determine local IP",
    r"docker\.io/(library/)?": "",
    r"(containerd://|_ray-\w+\()[0-9a-f-]{36,}": r"\1",
}


def scrubbed(value):
    text = json.dumps(value)
    for pattern, substitute in SUBSTITUTES.items():
        text = re.sub(pattern, substitute, text)
    return json.loads(text)


def trimmed(value, key=""):
    if key in ("labels", "annotations"):
        return {name: text for name, text in value.items() if LABELS.match(name)}
    if key == "allocatable":
        return {name: value[name] for name in ("cpu", "pods") if name in value} | {"memory": "16Gi"}
    if key in ("state", "lastState") and isinstance(value, dict):
        return {state: without(detail, "containerID") for state, detail in value.items()}
    if key in WHOLE.split():
        return value
    if isinstance(value, dict):
        parts = {name: trimmed(item, name) for name, item in value.items() if name in KEPT.split()}
        return {name: item for name, item in parts.items() if item not in (None, {}, [])}
    if isinstance(value, list):
        return [trimmed(item, key) for item in value if key != "volumes" or "persistentVolumeClaim" in item]
    if key == "args" and "\n" in value:
        return next((line.strip() for line in value.splitlines() if re.search("ray (start|health-check)", line)), "")
    return value


def slimmed(kind, raw):
    slim = trimmed(raw)
    status = slim.get("status", {})
    if kind == "rayclusters":
        slim["spec"] = raw["spec"]
    elif kind == "events":
        del slim["metadata"]
        slim["involvedObject"] = without(slim["involvedObject"], "kind", "name", "namespace")
    elif kind in ("pods", "nodes"):
        status["conditions"] = [
            without(each, "reason", "message") if each["type"] == "Ready" else each
            for each in status.get("conditions", ())
            if each["type"] in ("PodScheduled", "Ready")
        ]
        for section in sorted(status.keys() & {"containerStatuses", "initContainerStatuses"}):
            status[section] = [without(each, "image", "resources") for each in status[section]]
    return slim


def without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def objects(frame):
    (secret,) = frame["secrets"]
    record = record_from(secret)
    found = {("record", "ray"): {"driver": record.driver, "manifest": record.manifest}, ("ray", "nodes"): frame["ray"]}
    for kind in ("pods", "services", "nodes", "resourcequotas", "endpointslices", "rayclusters", "events"):
        for raw in frame[kind]:
            name = raw["metadata"]["name"]
            # Probes that fail to run differ only in an id.
            if kind == "events" and "failed to exec" in raw["message"]:
                name = f"{raw['involvedObject']['name']}/{raw['reason']}"
            if kind != "events" or not ROUTINE_EVENTS.match(raw["reason"]):
                found[kind, name] = slimmed(kind, raw)
    ready = {pod["metadata"]["name"] for pod in frame["pods"] if is_ready(pod)}
    for name, text in frame["logs"].items():
        if name.partition("/")[0] not in ready:
            found["logs", name] = "\n".join(text.splitlines()[-8:])
    # A registry's address is part of a template's hash.
    hashes = zip(record.cluster.groups, cluster_from(scrubbed(record.manifest)).groups, strict=True)
    text = json.dumps(scrubbed(list(found.values())))
    for before, after in hashes:
        text = text.replace(before.template.hash, after.template.hash)
    return dict(zip(found, json.loads(text), strict=True))


def chosen(scene, frames):
    """A start is kept whole. Of a fault, a late look is enough, or an early one too where they differ."""
    if scene.endswith("-start"):
        ready = next(number for number, each in enumerate(frames) if sum(map(is_ready, each["pods"])) == 3)
        return [*frames[: ready + 1], frames[-1]]
    if scene == "head-restart":
        return frames
    return [frames[0], frames[-1]] if scene in ("operator-joining", "head-crash") else frames[-1:]


def cut(film, scene, choose=chosen):
    lines, before = [], {}
    for frame in choose(film.stem, [json.loads(line) for line in film.read_text().splitlines()]):
        after = objects(frame)
        lines += [[*key, after.get(key)] for key in {**before, **after} if before.get(key) != after.get(key)]
        lines.append(["time", "", frame["now"]])
        before = after
    scene.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*.jsonl"):
        cut(path, SCENES / path.name)
