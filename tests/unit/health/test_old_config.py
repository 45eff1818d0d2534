"""Which pods started before their configuration changed, and what managedFields can tell of that."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from raysync.health.evidence import Sighting
from raysync.health.model import Health, State, Status
from raysync.health.old_config import old_configs
from raysync.report.html.pages import status_html
from raysync.spec import Key
from raysync.state.data_write import DataWrite, last_data_write
from raysync.state.record import Driver

CREATED, STARTED, CHANGED, LATER = (f"2026-01-01T0{hour}:00:00Z" for hour in range(4))
DATA = {"f:data": {"f:a": {}}}
LABELS = {"f:metadata": {"f:labels": {"f:team": {}}}}
VARIABLES = {"envFrom": [{"configMapRef": {"name": "settings"}}]}


def entry(manager, time, fields):
    return {"manager": manager, "operation": "Apply", "time": time, "fieldsV1": fields}


@pytest.mark.parametrize(
    ("entries", "note", "expected"),
    [
        ([entry("kubectl", CHANGED, DATA), entry("labeller", LATER, LABELS)], "", (CHANGED, True)),
        ([entry("kubectl", CHANGED, DATA | LABELS)], "", (CHANGED, False)),
        ([entry("kubectl", CREATED, DATA)], "", (CREATED, False)),
        ([entry("raysync", LATER, DATA | LABELS)], "", (LATER, True)),
        ([entry("raysync", LATER, DATA | LABELS)], f"{CREATED} or earlier", (CREATED, False)),
        ([entry("raysync", LATER, DATA | LABELS), entry("kubectl", CHANGED, DATA)], CREATED, (CHANGED, True)),
        ([entry("raysync", LATER, DATA)], "nonsense", (LATER, True)),
        ([entry("labeller", LATER, LABELS)], "", None),
    ],
)
def test_only_a_write_that_may_have_changed_data_counts(entries, note, expected):
    metadata = {"creationTimestamp": CREATED, "annotations": {"raysync.dev/data-written": note}}
    assert last_data_write(metadata, entries) == expected


def mounting(**mount):
    return {"volumeMounts": [{"name": "files", "mountPath": "/etc/a", **mount}]}


def found_in(container, state, section="container"):
    spec = {"containers": [{"name": "ray"}], "volumes": [{"name": "files", "configMap": {"name": "settings"}}]}
    spec.setdefault(f"{section}s", []).append({"name": "reader", **container})
    metadata = {"name": "pod", "namespace": "ml", "uid": "1", "resourceVersion": "1", "creationTimestamp": CREATED}
    status = {f"{section}Statuses": [{"name": "reader", "state": state}]}
    sighting = Sighting({"metadata": metadata, "spec": spec, "status": status})
    lookups = SimpleNamespace(get=lambda kind, key: SimpleNamespace(data_write=DataWrite(CHANGED, True)))
    context = SimpleNamespace(key=Key("ml", "ray"), pods=[sighting.pod], recorded=None, lookups=lookups)
    return old_configs(SimpleNamespace(context=context, sightings=[sighting]))


@pytest.mark.parametrize(
    ("container", "use"), [(VARIABLES, "variable"), (mounting(), "volume"), (mounting(subPath="a"), "sub-path")]
)
def test_a_container_is_behind_until_it_restarts(container, use):
    assert [(each.use, each.pods) for each in found_in(container, {"running": {"startedAt": STARTED}})] == [
        (use, ("pod",))
    ]
    assert found_in(container, {"running": {"startedAt": LATER}}) == []
    assert found_in(container, {"waiting": {"reason": "CrashLoopBackOff"}}) == []


def test_an_init_container_that_has_ended_gets_no_new_files():
    (old,) = found_in(mounting(), {"terminated": {"startedAt": STARTED}}, "initContainer")
    assert old.use == "init-container"


def test_the_page_says_that_mounted_files_update_by_themselves():
    old = found_in(mounting(), {"running": {"startedAt": STARTED}})
    health = Health(Key("ml", "ray"), Driver.DIRECT, State.READY, old_configs=tuple(old))
    page = status_html(Status(datetime.now(UTC), (health,)))
    assert "pod started before the ConfigMap settings changed" in page
    assert "update by themselves" in page
