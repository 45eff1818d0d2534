"""A changed ConfigMap or Secret on a real API server: what status says, and what apply and sync do."""

import time
from datetime import UTC, datetime

from tests.support.config import config_map, reading, restarting, secret
from tests.support.health import only
from tests.support.manifests import cluster, group, head
from tests.support.proxy import Reply
from tests.support.sync import logged
from tests.support.waiting import eventually


def value(app):
    return app.kube.get("configmaps", "settings", app.namespace)["data"]["a"]


def next_second():
    """Kubernetes's times have no fractions."""
    time.sleep(1.05 - datetime.now(UTC).microsecond / 1e6)


def test_status_names_the_pods_that_started_before_the_data_changed(app, raysync, proxy):
    ray = cluster(reading(group("cpu", 1)), group("other", 1))
    app.up(ray, config_map("1"))
    next_second()
    app.write(ray, config_map("1", labels={"team": "ml"})).apply()
    assert only(raysync)["oldConfig"] == []

    assert "data-written" not in app.write(ray, config_map("2")).apply().out
    (old,) = only(raysync)["oldConfig"]
    assert (old["name"], old["certain"], old["use"], old["pods"]) == ("settings", True, "variable", [*app.uids("cpu")])
    assert "started before the ConfigMap settings changed" in raysync("status", "--check").out

    refusal = Reply(
        403, {"kind": "Status", "reason": "Forbidden", "message": 'User "a" cannot get resource', "code": 403}
    )
    proxy.intercept = lambda request: refusal if "/configmaps/" in request.path else None
    assert "whether the ConfigMap settings changed (no permission)" in raysync("status", "--check").out


def test_a_saved_plan_rolls_the_readers_after_the_write_and_shows_no_secret(app, raysync, proxy, tmp_path):
    groups = reading(group("cpu", 2), "login"), group("other", 1)
    before = app.up(cluster(*groups), secret("hunter2"))
    (tmp_path / "raysync.yaml").write_text("restartOnConfig: true")
    shown = app.write(cluster(*groups), secret("hunter3")).plan("--out", tmp_path / "saved").out
    assert "it reads the Secret login, which changed" in shown
    assert "hunter" not in shown

    readers = app.uids("cpu")
    proxy.clear()
    raysync("apply", "--plan", tmp_path / "saved", "--wait")
    assert set(before.values()) - set(app.uids().values()) == set(readers.values())
    written = [each.path for each in proxy.writes()]
    first_pod = next(at for at, path in enumerate(written) if "/pods" in path)
    assert any(path.endswith("/secrets/login") for path in written[:first_pod])
    app.plan("--detailed-exitcode")


def test_apply_holds_the_change_with_the_head_and_waits_for_an_idle_one(app, ray, raysync):
    def manifest(**annotations):
        return restarting(head=reading(head()), annotations=annotations)

    before = app.up(manifest(), config_map("1"))
    refused = app.write(manifest(), config_map("2")).apply(expect=1)
    assert "--replace-head" in refused.err
    assert "the head reads the ConfigMap settings" in refused.out
    assert (value(app), app.uids()) == ("1", before)

    ray.jobs = ["training"]
    app.write(manifest(**{"raysync.dev/replace-head": "when-idle"}), config_map("2"))
    running = raysync.start(app.words("apply", "--yes", "--wait", "--timeout", "60s"))
    eventually(lambda: "training" in running.out)
    time.sleep(0.5)
    assert (value(app), app.uids(), running.running) == ("1", before, True)
    ray.jobs = []
    running.wait()
    assert value(app) == "2"
    assert len(app.uids()) == 1
    assert app.uids() != before


def test_sync_writes_a_held_change_once_it_is_approved(app, sync, raysync):
    ray = restarting(head=reading(head()))
    sync.push(ray, config_map("1"))
    replica = sync.start()
    app.wait_ready(1)
    before = app.uids()
    sync.push(ray, config_map("2"))
    logged(replica, "the change to the ConfigMap settings is held back")
    eventually(lambda: only(raysync)["blocked"])
    assert value(app) == "1"
    assert "ConfigMap settings" in raysync("approve", "ray", "--yes").out
    eventually(lambda: app.uids() and app.uids() != before)
    assert value(app) == "2"


def test_switching_it_on_restarts_nothing_though_a_hand_edit_is_undone_with_it(app, kube):
    before = app.up(cluster(reading(group("cpu", 1))), config_map("1"))
    kube.patch("configmaps", "settings", app.namespace, {"data": {"a": "edited"}})
    assert app.up(restarting(reading(group("cpu", 1))), config_map("1")) == before
    assert value(app) == "1"
