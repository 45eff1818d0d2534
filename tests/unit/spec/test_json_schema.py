"""The schemas for editors accept what validation accepts, and refuse the slips that a schema can see."""

import json
import os
import re
from functools import cache
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from jsonschema import Draft7Validator
from jsonschema.validators import validator_for

from raysync.cli import raysync
from raysync.document import Source
from raysync.problems import errors_in
from raysync.source import parse
from raysync.spec import load
from raysync.spec.annotations import CHOICES
from raysync.spec.kinds import SWITCHABLE
from tests.support.cases import CASES
from tests.unit.spec.helpers import HEAD, RAY, A, annotation, manifest

EXAMPLES = Path(__file__).parents[3] / "examples"
KUBERAY = os.environ.get("RAYSYNC_CONFORMANCE_DIR")
UID = "0a1b2c3d-0000-4000-8000-0123456789ab"
SETTINGS = {"kinds": list(SWITCHABLE), "substitute": {"COUNT": 2, "POLICY": "always", "SIZE": 4}}


@cache
def validator(subject):
    schema = json.loads(CliRunner().invoke(raysync, ["schema", subject], catch_exceptions=False).stdout)
    return validator_for(schema)(schema)


def complaints(subject, body):
    return [f"{error.json_path}: {error.message[:200]}" for error in validator(subject).iter_errors(body)]


def validates(folder, settings, body):
    (folder / "raysync.yaml").write_text(yaml.safe_dump(settings))
    (folder / "manifest.yaml").write_text(yaml.safe_dump(body))
    return not raysync.main(["validate", str(folder)], standalone_mode=False)


def job(edits=None, **fields):
    cluster = manifest(edits)
    return {**cluster, "kind": "RayJob", "spec": {"entrypoint": "true", "rayClusterSpec": cluster["spec"], **fields}}


def service(edits=None, **fields):
    cluster, config = manifest(edits), "applications: [{name: a, import_path: 'a:b'}]"
    spec = {"serveConfigV2": config, "rayClusterConfig": cluster["spec"], **fields}
    return {**cluster, "kind": "RayService", "spec": spec}


@pytest.mark.parametrize("subject", ["manifests", "config"])
def test_the_schemas_are_valid_in_draft_7(subject):
    schema = validator(subject).schema
    assert type(validator(subject)) is Draft7Validator
    for part in (schema, *schema.get("$defs", {}).values()):
        Draft7Validator.check_schema(part)
    assert set(re.findall(r'"#/\$defs/(\w+)"', json.dumps(schema))) == set(schema.get("$defs", ()))


@pytest.mark.parametrize("folder", [EXAMPLES, CASES, KUBERAY], ids=["examples", "cases", "kuberay"])
def test_every_manifest_that_validation_accepts_is_accepted(folder):
    if not folder:
        pytest.skip("RAYSYNC_CONFORMANCE_DIR is not set")
    checked = 0
    for file in sorted(Path(folder).rglob("*.yaml")):
        if file.name.startswith(("ray.io_", "observed")):
            continue
        for document in parse(file.read_bytes(), file.name)[0]:
            desired = load(Source((document,), ()), "default", (), SWITCHABLE)
            if not errors_in(desired.problems):
                assert not complaints("manifests", document.body), file
                checked += len(desired.clusters) + len(desired.workloads)
    assert checked >= 5


def test_the_settings_of_the_examples_and_cases_are_accepted():
    files = [*EXAMPLES.rglob("raysync.yaml"), *CASES.rglob("raysync.yaml")]
    assert files
    for file in files:
        assert not complaints("config", yaml.safe_load(file.read_text())), file


@pytest.mark.parametrize(
    "body",
    [
        job(),
        service(),
        job(annotation("raysync.dev/replace-head", "has no effect here")),
        manifest({f"{A}.replicas": None, f"{HEAD}.serviceType": "", f"{HEAD}.rayStartParams": {"num-cpus": 0}}),
        manifest({f"{A}.replicas": "${COUNT}", f"{A}.{RAY}.resources.limits.memory": "${SIZE}Gi"}),
        manifest(annotation("raysync.dev/replace-head", "${POLICY}")),
        manifest(annotation("raysync.dev/max-surge", "25%") | annotation("raysync.dev/max-unavailable", "0")),
        manifest(annotation("raysync.dev/hash", "exported") | annotation("example.com/note", "mine")),
        manifest(annotation("raysync.dev/allow-unknown-fields", "newer") | {"spec.newer": 1}),
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": {"anything": 1}},
    ],
)
def test_both_accept_an_unusual_manifest(body, tmp_path):
    assert validates(tmp_path, SETTINGS, body)
    assert not complaints("manifests", body)


@pytest.mark.parametrize(
    "body",
    [
        manifest({"apiVersion": "ray.io/v2"}),
        manifest({"metadata.lables": {"a": "b"}}),
        manifest({f"{A}.replica": 2}),
        manifest({f"{A}.replicas": "2"}),
        manifest({f"{A}.replicas": 1.5}),
        manifest({"spec.suspend": "true"}),
        manifest({"spec.rayVersion": 2.52}),
        manifest({"spec.workerGroupSpecs": {"groupName": "a"}}),
        manifest({HEAD: {"rayStartParams": {}}}),
        manifest({f"{HEAD}.serviceType": "clusterip"}),
        manifest({f"{A}.{RAY}.resources.limits.memory": "4GB"}),
        manifest({f"{A}.{RAY}.env": [{"name": "A", "value": 1}]}),
        manifest(annotation("raysync.dev/replace-haed", "always")),
        manifest(annotation("raysync.dev/prune", False)),
        manifest(annotation("raysync.dev/max-surge", "101%")),
        *(manifest(annotation(key, "sometimes")) for key in CHOICES),
        job(entryPoint="true"),
        job(backoffLimit="3"),
        job({f"{A}.{RAY}.imagee": "ray"}),
        job(annotation("raysync.dev/prune", "never")),
        service(serveConfigV2={"applications": []}),
        service(upgradeStrategy={"type": "Recreate"}),
    ],
)
def test_both_refuse_a_slip_in_a_manifest(body, tmp_path):
    assert not validates(tmp_path, SETTINGS, body)
    assert complaints("manifests", body)


def test_both_accept_settings_with_every_key(tmp_path):
    release = {"name": "r", "namespace": None, "values": [{"worker": {"replicas": 1}}]}
    switches = {"restartOnConfig": True, "pruneCompanions": False}
    settings = {**SETTINGS, **switches, "kubernetes": {"uid": UID, "namespace": "ray"}, "releases": [release]}
    assert settings.keys() == validator("config").schema["properties"].keys()
    assert validates(tmp_path, settings, manifest())
    assert not complaints("config", settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"release": []},
        {"releases": {"name": "r"}},
        {"releases": [{"values": []}]},
        {"releases": [{"name": "r", "values": [], "nmespace": "a"}]},
        {"releases": [{"name": "r", "values": [], "version": 1.4}]},
        {"releases": [{"name": "r", "values": {"worker": {}}}]},
        {"kubernetes": {"uid": "prod"}},
        {"kubernetes": {"uid": UID, "context": "prod"}},
        {"kinds": "RayJob"},
        {"substitute": {"A": ["b"]}},
        {"substitute": {"a-b": "c"}},
        {"restartOnConfig": "true"},
        {"pruneCompanion": True},
    ],
)
def test_both_refuse_a_slip_in_the_settings(settings, tmp_path):
    assert not validates(tmp_path, settings, manifest())
    assert complaints("config", settings)
