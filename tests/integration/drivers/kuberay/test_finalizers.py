"""A pruned cluster is being deleted for as long as a finalizer holds any of it."""

import pytest

from tests.support.app import App
from tests.support.cases import case
from tests.support.waiting import eventually

FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"
OURS = ["--app", "prod"]


@pytest.mark.parametrize(
    ("driver", "operator", "held"),
    [
        ("kuberay", "real", ("rayclusters", "durable")),
        ("kuberay", "stand-in", ("rayclusters", "durable")),
        ("direct", "stand-in", ("services", "durable-head-svc")),
    ],
    indirect=["operator"],
)
def test_prune_held_by_finalizer(raysync, kube, namespace, tmp_path, driver, operator, held):
    app = App(raysync, kube, namespace, tmp_path, driver)
    app.up(case("prune-held-by-finalizer", "before.yaml"), flags=OURS)
    kube.patch(*held, namespace, {"metadata": {"finalizers": [FINALIZER]}})
    app.write(case("prune-held-by-finalizer", "after.yaml"))
    pruning = app.words("apply", "--yes", "--prune", "--interrupt", *OURS)

    for _ in range(2):
        assert f"timed out: it is being deleted, and the finalizer {FINALIZER}" in (
            raysync(pruning, "--wait", "--timeout", "2s", expect=1).err
        )
    assert "No changes" in raysync(pruning).out
    listed = {each["name"]: each for each in raysync("status", "-o", "json", expect=None).json["clusters"]}
    assert [each["code"] for each in listed["durable"]["causes"]] == ["being-deleted"]

    waiting = raysync.start(pruning, "--wait")
    eventually(lambda: FINALIZER in waiting.out)
    assert waiting.running
    kube.patch(*held, namespace, {"metadata": {"finalizers": None}})
    waiting.wait()
    assert "durable" not in raysync("status").out
