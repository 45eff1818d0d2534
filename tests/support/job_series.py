"""A seeded series of edits to some RayJobs, and what a plan promises about each.

The series runs against the real operator, and its recording against the planner alone.
"""

import copy
import json
import random
from pathlib import Path
from typing import NamedTuple

from tests.support.manifests import group
from tests.support.workloads import job

RECORDING = Path(__file__).parents[1] / "fixtures" / "rayjob-edits.json"
SEED, JOBS, TURNS = 16, 12, 3


def _set(**fields):
    return lambda manifest, turn: manifest["spec"].update({name: make(turn) for name, make in fields.items()})


def _ray_container(manifest):
    return manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"][0]


def _respell(manifest, turn):
    spec = manifest["spec"]
    spec["runtimeEnvYAML"] = f"# turn {turn}\n{spec['runtimeEnvYAML']}"
    spec["rayClusterSpec"]["workerGroupSpecs"].reverse()
    for amounts in _ray_container(manifest)["resources"].values():
        amounts["memory"] = "1024Mi"


def _toggle_suspend(manifest, _turn):
    spec = manifest["spec"]
    spec.update(suspend=not spec.get("suspend"), shutdownAfterJobFinishes=True)


EDITS = {
    "entrypoint": _set(entrypoint=lambda turn: f"python train.py --turn {turn}"),
    "runtime-env": _set(runtimeEnvYAML=lambda turn: f"env_vars:\n  TURN: t{turn}\n"),
    "cluster": lambda manifest, turn: _ray_container(manifest).update(env=[{"name": "TURN", "value": f"t{turn}"}]),
    "deadline": _set(activeDeadlineSeconds=lambda turn: 3600 + turn),
    "ttl": _set(ttlSecondsAfterFinished=lambda turn: 3600 + turn, shutdownAfterJobFinishes=lambda _: True),
    "label": lambda manifest, turn: manifest["metadata"].update(labels={"turn": f"t{turn}"}),
    "respelling": _respell,
    "suspend": _toggle_suspend,
}


class Edit(NamedTuple):
    name: str
    # How the job is ended before the edit, if it is still running.
    ends_as: str | None
    manifest: dict


def series(seed=SEED):
    """The first manifests, and for each turn an edit of every job. Every second job can be held suspended."""
    chance, names = random.Random(seed), []
    fields = {"submissionMode": "HTTPMode", "runtimeEnvYAML": "env_vars:\n  TURN: none\n"}
    groups = [group("a", replicas=0), group("b", replicas=0)]
    first = [job(*groups, name=f"job{n}", shutdownAfterJobFinishes=n % 2 == 0, **fields) for n in range(JOBS)]
    turns, manifests = [], first
    for turn in range(TURNS):
        edits = []
        for manifest in map(copy.deepcopy, manifests):
            # Dealt like cards, so that every edit comes up.
            names = names or chance.sample(sorted(EDITS), len(EDITS))
            name = "suspend" if manifest["spec"].get("suspend") and chance.random() < 0.6 else names.pop()
            EDITS[name](manifest, turn)
            edits.append(Edit(name, chance.choice([None, None, "SUCCEEDED", "FAILED"]), manifest))
        turns.append(edits)
        manifests = [each.manifest for each in edits]
    return first, turns


def promise(planned, manifest):
    """What a workload's entry in the JSON of a plan says will happen, in the terms of an observation."""
    effect = planned["effect"] or {"consequence": None, "summary": ""}
    starts = effect["consequence"] in ("start", "run-again")
    return {
        "submissions": 1 if starts and not manifest["spec"].get("suspend") else 0,
        "replaced": "The old RayJob is deleted" in effect["summary"],
        "ended_work": bool(planned["ends"]),
    }


def recorded():
    """For each turn and job: the edit, the RayJob's status before it, and what the operator then did."""
    return json.loads(RECORDING.read_text())
