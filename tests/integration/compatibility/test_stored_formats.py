"""What any release stored opens whole in this one, and an upgrade restarts no pod. Never edit these fixtures."""

import base64
import gzip
import json
from pathlib import Path

import pytest

from raysync.state.record import DATA_KEY, FORMAT, Replacement, Request, record_from
from tests.support.cli import Raysync
from tests.support.kube import Kube, is_ready
from tests.support.operator import install_crds
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

FIXTURES = Path(__file__).parents[2] / "fixtures"


def node_type(body):
    return body["metadata"].get("labels", {}).get("ray.io/node-type")


@pytest.fixture(scope="module", params=sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def frozen(request):
    return request.param


@pytest.fixture(scope="module")
def restored(frozen):
    from raysync.sandbox import Sandbox

    with Sandbox() as sandbox:
        kube = Kube(sandbox.kubeconfig)
        install_crds(kube)
        yield sandbox, kube
        kube.close()


@pytest.fixture
def upgraded(frozen, restored, tmp_path):
    """Puts a driver's objects back as that release left them, and runs this raysync on them."""
    sandbox, kube = restored
    proxies = []

    def restore(driver):
        namespace = f"frozen-{driver}"
        if not kube.get("namespaces", namespace):
            kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
            eventually(lambda: kube.get("serviceaccounts", "default", namespace))
            objects = json.loads((frozen / f"{driver}-objects.json").read_text())
            # Workers last, as they were made: a waiting gang's head that is younger than they are has been replaced.
            for each in sorted(objects, key=lambda each: node_type(each) == "worker"):
                kube.create(each, namespace)
        eventually(lambda: all(is_ready(pod) for pod in kube.pods(namespace) if "nodeName" in pod["spec"]))
        proxies.append(proxy := Proxy(sandbox, namespace, tmp_path / "kubeconfig"))
        return Raysync(proxy.kubeconfig, tmp_path), proxy, lambda: kube.uids(namespace)

    yield restore
    for proxy in proxies:
        proxy.close()


def test_the_present_format_has_fixtures():
    assert (FIXTURES / f"format-{FORMAT}").is_dir()


@pytest.mark.parametrize("driver", ["direct", "kuberay"])
def test_an_upgrade_changes_nothing(frozen, upgraded, driver):
    raysync, proxy, _ = upgraded(driver)
    result = raysync("apply", frozen / f"{driver}.yaml", "--app", "frozen", "--yes", "-o", "json").json
    assert result["pods"] == {"create": 0, "replace": 0, "delete": 0, "keep": 15 if driver == "direct" else 18}
    assert proxy.writes() == []


def test_a_saved_plan_still_applies(frozen, upgraded):
    raysync, _, uids = upgraded("direct")
    before = uids()
    raysync("apply", "--plan", frozen / "plan.json")
    assert [name.rsplit("-", 2)[0] for name, _ in before.items() - uids().items()] == ["training-gpu"] * 2
    # The other tests expect the objects as they were frozen, and names follow from the hashes.
    raysync("apply", frozen / "direct.yaml", "--app", "frozen", "--yes")
    assert uids().keys() == before.keys()


def test_every_field_of_a_record_is_read(frozen):
    record = record_from(json.loads((frozen / "record.json").read_text()))
    assert (record.driver, record.owner.app, str(record.key)) == ("direct", "frozen", "frozen-direct/hello")
    assert (record.revision.commit, record.revision.uncommitted) == ("3f9c2ab", True)
    assert record.retained_template("workers") == record.cluster.workers[0].template
    assert (record.rolling, record.baseline) == ({"workers": 2}, {"headgroup": "v1-0123456789abcdef"})
    assert record.replacing == Replacement("v1-fedcba9876543210", frozenset({"uid-1"}), True)
    assert record.blocked == Request("id-1", "head", "replace the head", ("head: image  a -> b",))


def test_a_newer_record_is_refused_and_nothing_is_touched(app, kube, namespace, proxy):
    app.up((FIXTURES / "format-1/direct.yaml").read_text().split("---")[0])
    newer = base64.b64encode(gzip.compress(json.dumps({"format": FORMAT + 1}).encode())).decode()
    kube.patch("secrets", f"raysync.{namespace}.hello", namespace, {"data": {DATA_KEY: newer}})
    proxy.clear()

    assert "Upgrade raysync" in app.apply(expect=1).err
    assert "Upgrade raysync" in app.write().apply("--prune", "--allow-empty", "--app", "default", expect=1).err
    assert proxy.writes() == []


def test_a_newer_saved_plan_is_refused(frozen, offline_raysync, tmp_path):
    newer = json.loads((frozen / "plan.json").read_text()) | {"formatVersion": 1000}
    (tmp_path / "plan.json").write_text(json.dumps(newer))
    assert "Upgrade raysync" in offline_raysync("apply", "--plan", tmp_path / "plan.json", expect=1).err
