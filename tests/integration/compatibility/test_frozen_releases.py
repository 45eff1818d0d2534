"""What freeze_release.py kept of each release opens whole, and plans no change. Never edit these fixtures."""

import json
import re
import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from raysync.state import labels
from raysync.state.app_state import as_config_map, from_config_map
from raysync.state.drain import DrainMark, Phase
from raysync.state.earlier_specs import earlier_specs_from, earlier_specs_secret
from raysync.state.history import history_config_map, history_from
from raysync.state.inventory import inventory_from
from raysync.state.inventory import secret_from as inventory_secret
from raysync.state.rayjob import Outcome, Rerun, run_in
from raysync.state.rayservice_memory import ServiceMemory
from raysync.state.record import packed, record_from, secret_from, unpacked
from raysync.state.requests import requests_from, requests_secret, stamp
from raysync.state.workload_record import workload_record_from, workload_secret_from
from tests.integration.compatibility.freeze_release import NAMESPACE
from tests.support.cli import Raysync
from tests.support.control_plane import started_control_plane
from tests.support.kube import is_ready, plural_of
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

FIXTURES = Path(__file__).parents[2] / "fixtures"
OWNER = labels.Owner("default", NAMESPACE)
UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@pytest.fixture(scope="module", params=sorted(FIXTURES.glob("release-*")), ids=lambda folder: folder.name)
def frozen(request):
    return request.param


@pytest.fixture(scope="module")
def stored(frozen):
    return [each for name in ("settled.json", "under-way.json") for each in json.loads((frozen / name).read_text())]


def labelled(objects, label):
    return [each for each in objects if f"raysync.dev/{label}" in each["metadata"].get("labels", {})]


def annotated(objects, key):
    return [each for each in objects if key in each["metadata"].get("annotations", {})]


def named(objects, name):
    """As it was last."""
    return [each for each in objects if each["metadata"]["name"] == name][-1]


def is_packed(body):
    return body.get("type", "").startswith("raysync.dev/")


def content(body):
    return {key: unpacked(body, key) if is_packed(body) else json.loads(text) for key, text in body["data"].items()}


def cut_to(written, original):
    """A later release may write more keys than the original has."""
    if isinstance(written, dict) and isinstance(original, dict):
        return {key: cut_to(value, original[key]) for key, value in written.items() if key in original}
    if isinstance(written, list) and isinstance(original, list) and len(written) == len(original):
        return list(map(cut_to, written, original))
    return written


def read_record(secret):
    return workload_record_from(secret) if labelled([secret], "workload-record") else record_from(secret)


def rewritten_requests(secret, _stored):
    found = requests_from(secret)
    return requests_secret(found.owner, found.subject, found.slots)


def rewritten_earlier_specs(secret, stored):
    record = read_record(named(stored, secret["metadata"]["ownerReferences"][0]["name"]))
    return earlier_specs_secret(record, earlier_specs_from(secret, record))


# By label, how to read an object and write it again.
REWRITE = {
    "record": lambda secret, _: secret_from(record_from(secret)),
    "workload-record": lambda secret, _: workload_secret_from(workload_record_from(secret)),
    "inventory": lambda secret, _: inventory_secret(inventory_from([secret]).pages[0], OWNER),
    "requests": rewritten_requests,
    "earlier-specs": rewritten_earlier_specs,
    "state": lambda config_map, _: as_config_map(from_config_map(config_map), OWNER),
    "history": lambda config_map, _: history_config_map(OWNER, history_from(config_map)),
}


@pytest.mark.parametrize("label", REWRITE)
def test_nothing_is_lost_in_reading(stored, label):
    found = [each for each in labelled(stored, label) if each.get("data")]
    assert found
    for each in found:
        again = REWRITE[label](each, stored)
        assert again["metadata"]["name"] == each["metadata"]["name"]
        assert cut_to(content(again), content(each)) == content(each)


def test_a_request_of_each_kind_is_read(stored):
    slots = [each for secret in labelled(stored, "requests") for each in requests_from(secret).slots.values()]
    assert {type(each).__name__ for each in slots} >= {"Pause", "Restart", "Scale", "Proposal", "Adoption", "Pin"}


def test_the_optional_parts_of_a_record_are_read(stored):
    records = [record_from(each) for each in labelled(stored, "record")]
    assert any("exposed-head-svc" in each.kept_services for each in records)
    training, exposed = (record_from(named(stored, f"raysync.frozen.{name}")) for name in ("training", "exposed"))
    assert {each.name for each in training.config.in_force} == {"settings", "login"}
    assert training.config.old_pods
    assert exposed.approved_request.spec
    assert exposed.approved_by


def test_what_workloads_remember_is_read(stored):
    job = workload_record_from(named(stored, "raysync.rayjob.frozen.train"))
    run = run_in(job.memory)
    assert (run.outcome, run.rerun) == (Outcome.SUCCEEDED, Rerun.read(job.rerun).id)
    assert cut_to(run.stored(), job.memory["run"]) == job.memory["run"]
    assert job.rerun_by
    memory = workload_record_from(named(stored, "raysync.rayservice.frozen.shop")).memory
    assert cut_to(ServiceMemory.read(memory).stored(), memory) == memory != {}


def test_drain_marks_are_read(stored):
    pods = [each["metadata"] for each in annotated(stored, labels.DRAIN)]
    marks = [DrainMark.parse(each["annotations"][labels.DRAIN], each["uid"]) for each in pods]
    assert {each.phase for each in marks} >= {Phase.WAITING, Phase.CORDONED}


@pytest.mark.parametrize(
    "key", [labels.DATA_WRITTEN, labels.OUTDATED, labels.OWN_MARKS, labels.REFUSED, labels.SUBSTITUTES]
)
def test_an_annotation_keeps_its_name(stored, key):
    assert annotated(stored, key)


def still_running(request):
    """A pause or an override would have run out since it was frozen."""
    return request | {"until": stamp(datetime.now(UTC) + timedelta(hours=1))} if request.get("until") else request


def restore(kube, objects):
    """Kubernetes gives each object a new UID, so every mention of an old one is changed to match."""
    uids = {}

    def renewed(value):
        return json.loads(UID.sub(lambda found: uids.get(found[0], found[0]), json.dumps(value)))

    def is_late(body):
        # A record comes before the Secrets that hold its UID, and a head before its workers.
        is_worker = body["metadata"].get("labels", {}).get(labels.RAY_NODE_TYPE) == "worker"
        return body["kind"] == "Secret", is_worker or bool(
            labelled([body], "requests") + labelled([body], "earlier-specs")
        )

    for original in sorted(objects, key=is_late):
        body = renewed(original)
        if is_packed(body):
            body["data"] = {
                key: packed(still_running(renewed(value)), key)[key] for key, value in content(body).items()
            }
        old_uid, status = body["metadata"].pop("uid"), body.pop("status", None)
        made = kube.create(body)["metadata"]
        uids[old_uid] = made["uid"]
        if status:
            kube.patch(plural_of(body["kind"]), made["name"], NAMESPACE, {"status": status}, "status")


def test_the_restored_app_plans_no_change_and_its_saved_plan_applies(frozen, tmp_path):
    with started_control_plane(with_crds=True) as (sandbox, kube):
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        eventually(lambda: kube.get("serviceaccounts", "default", NAMESPACE))
        restore(kube, json.loads((frozen / "settled.json").read_text()))
        eventually(lambda: all(map(is_ready, kube.pods(NAMESPACE))))
        with closing(Proxy(sandbox, NAMESPACE, tmp_path / "kubeconfig")) as proxy:
            raysync, before = Raysync(proxy.kubeconfig, tmp_path), kube.uids(NAMESPACE)
            source = shutil.copytree(frozen / "source", tmp_path / "source")

            # The pin and the override still stand in for Git's memory and count, and the job does not run again.
            result = raysync("apply", source, "--yes", "-o", "json").json
            assert (result["changed"], proxy.writes()) == (False, [])
            assert {each["name"] for each in result["workloads"]} == {"shop", "train"}
            assert "a load test" in raysync("history").out

            plan = json.loads((frozen / "plan.json").read_text())
            assert plan["formatVersion"] >= 3
            (tmp_path / "plan.json").write_text(json.dumps(plan))
            assert "was made for" in raysync("apply", "--plan", tmp_path / "plan.json", expect=1).err

            # These two parts rest on UIDs, so they are taken from a plan for this Kubernetes.
            (source / "front.yaml").unlink()
            raysync("plan", source, "--app", "default", "--prune", "--out", tmp_path / "fresh.json")
            fresh = json.loads((tmp_path / "fresh.json").read_text())
            plan["kubernetes"], plan["departed"][0]["deletes"] = fresh["kubernetes"], fresh["departed"][0]["deletes"]
            (tmp_path / "plan.json").write_text(json.dumps(plan))
            assert kube.get("ingresses", "front", NAMESPACE)
            raysync("apply", "--plan", tmp_path / "plan.json")
            assert (kube.get("ingresses", "front", NAMESPACE), kube.uids(NAMESPACE)) == (None, before)
