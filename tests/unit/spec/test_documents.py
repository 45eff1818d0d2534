"""Companions, other kinds, and documents that clash with each other."""

import pytest

from raysync.spec import Key
from raysync.state import labels
from raysync.state.record import record_name
from tests.unit.spec.helpers import HEAD, load_all, load_text, manifest


def core(kind, name="thing", **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}


ROLE = core("Role", apiVersion="rbac.authorization.k8s.io/v1")
CIPHERTEXT = "ENC[AES256_GCM,data:YQ==,type:str]"
TOKEN = {"spec.authOptions.mode": "token"}


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret", "ServiceAccount", "Service", "PersistentVolumeClaim"])
def test_a_companion_gets_the_working_namespace(kind):
    desired = load_all(core(kind))
    (companion,) = desired.companions
    assert (companion.kind, companion.key, companion.file) == (kind, Key("default", "thing"), "cluster.yaml")
    assert desired.problems == ()


def test_a_companion_loses_nulls_and_what_the_server_set_but_keeps_empty_values():
    metadata = {"name": "thing", "namespace": "ml"}
    written = core("ConfigMap", metadata=metadata | {"uid": "1"}, data={"a": "", "b": None}, status={"x": 1})
    assert load_all(written).companions[0].body == core("ConfigMap", metadata=metadata, data={"a": ""})


@pytest.mark.parametrize(
    ("document", "field"),
    [
        (core("ConfigMap", data={"port": 80}), "data.port"),
        (core("Secret", data={"password": "hunter2!"}), "data.password"),
        (core("Secret", sops={"mac": "x"}), "sops"),
        (core("Secret", data={"a": CIPHERTEXT, "b": CIPHERTEXT}), "data.a"),
        (core("Secret", stringData={"a.yaml": f"key: {CIPHERTEXT}"}), "stringData.a.yaml"),
        (core("ConfigMap", data={"a": CIPHERTEXT}), "data.a"),
        (core("Secret", record_name(Key("ml", "ray"))), "metadata.name"),
        (core("Secret", type=labels.RECORD), "type"),
        (core("Service", "1st"), "metadata.name"),
        (core("ConfigMap", metadata={}), "metadata.name"),
        (core("ConfigMap", apiVersion=None), "apiVersion"),
        (
            core("Secret", metadata={"name": "a", "labels": {"raysync.dev/record": "c"}}),
            "metadata.labels.raysync.dev/record",
        ),
    ],
)
def test_an_invalid_companion_is_an_error_that_shows_no_value(document, field):
    desired = load_all(document)
    (problem,) = desired.problems
    assert (desired.companions, problem.is_error, problem.field) == ((), True, field)
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize("document", [ROLE, core("Service", apiVersion="serving.knative.dev/v1"), {"a": 1}, "text"])
def test_anything_else_is_left_alone_with_a_warning(document):
    desired = load_all(document)
    (problem,) = desired.problems
    assert (desired.companions, problem.is_error) == ((), False)
    assert "left alone" in problem.cause


def test_a_config_map_may_carry_a_file_for_the_pod_to_decrypt():
    assert load_all(core("ConfigMap", data={"a.yaml": f"key: {CIPHERTEXT}"})).problems == ()


def test_an_included_kind_is_a_companion():
    desired = load_all(ROLE, include_kinds=["role"])
    assert ([each.kind for each in desired.companions], desired.problems) == (["Role"], ())


@pytest.mark.parametrize("document", [manifest({"kind": None}), manifest({"kind": "Cluster"}), [manifest()]])
def test_a_cluster_gone_wrong_is_an_error_so_that_it_does_not_look_deleted(document):
    assert [problem.is_error for problem in load_all(document).problems] == [True]


def test_a_file_that_does_not_parse_is_an_error():
    assert [problem.is_error for problem in load_text("a: [").problems] == [True]


def test_a_list_is_opened_and_its_items_keep_their_lines():
    desired = load_all(None, {"kind": "List", "items": [manifest(), core("ConfigMap")]})
    assert (len(desired.clusters), len(desired.companions), desired.problems) == (1, 1, ())
    text = "kind: List\nitems:\n- apiVersion: v1\n  kind: Secret\n  metadata:\n    name: Bad\n"
    assert [problem.line for problem in load_text(text).problems] == [6]


@pytest.mark.parametrize(
    ("first", "second", "says"),
    [
        (manifest(), manifest({"metadata.namespace": "default"}), 'RayCluster "default/c"'),
        (core("Secret"), core("Secret"), 'Secret "default/thing"'),
        (manifest(), core("Service", "c-head-svc"), "the head Service"),
        (manifest(), manifest({"metadata.name": "d", f"{HEAD}.headService.metadata.name": "c-head-svc"}), "Service"),
        (manifest(TOKEN), core("Secret", "c"), "the generated token Secret"),
        (*(manifest(TOKEN | {"metadata.name": start + "x" * 50}) for start in "ab"), "the generated token Secret"),
    ],
)
def test_neither_of_two_rivals_for_a_name_wins(first, second, says):
    desired = load_all(first, second)
    one, other = desired.problems
    assert (desired.clusters, desired.companions) == ((), ())
    assert says in one.cause
    assert one.cause.endswith(f"cluster.yaml:{other.line}")


def test_namespaces_and_a_named_token_secret_are_no_clash():
    own = manifest(TOKEN | {"spec.authOptions.secretName": "c"})
    desired = load_all(own, core("Secret", "c"), manifest({"metadata.namespace": "ml"}))
    assert (len(desired.clusters), desired.problems) == (2, ())
