"""Charts through the command line, against the API server."""

import base64

import pytest

from tests.support.charts import chart_file, config_map, listing, own_chart, source_with
from tests.support.sources import write
from tests.support.sync import logged
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("helm")


def test_sync_follows_a_values_edit_and_prunes_nothing_while_the_chart_is_broken(app, sync):
    sync.repo.commit(own_chart() | listing())
    replica = sync.start("--app", "charts", "--prune", "--allow-empty")
    app.wait_ready(3)
    before = app.uids()

    sync.repo.commit({"chart/values.yaml": "workers: 3"})
    app.wait_ready(4)
    assert before.items() <= (grown := app.uids()).items()

    needs = {"name": "redis", "version": "1.0.0"}
    sync.repo.commit({"chart/Chart.yaml": chart_file("team-ray", needs), "other.yaml": config_map("x", "other")})
    logged(replica, "helm dependency build")
    eventually(lambda: app.kube.get("configmaps", "other", app.namespace))
    assert app.uids() == grown


def test_a_second_plan_of_fifty_releases_runs_no_helm(raysync, tmp_path, rendered_releases):
    write(tmp_path, source_with(config_map("x")) | listing(*({"name": f"r{number}"} for number in range(50))))
    first = raysync(["plan", tmp_path])
    assert len(rendered_releases()) == 50 and "r49" in first.out
    assert raysync(["plan", tmp_path]).out == first.out
    assert rendered_releases() == []


def test_a_chart_sees_the_working_namespace_and_nothing_in_the_cluster(app, raysync, tmp_path):
    action = '{{ .Release.Namespace }}-{{ len (lookup "v1" "ServiceAccount" .Release.Namespace "default") }}'
    raysync(["apply", "--yes", write(tmp_path, source_with(config_map(action)))])
    assert app.kube.get("configmaps", "etl", app.namespace)["data"] == {"key": f"{app.namespace}-0"}


def test_a_random_field_that_is_ignored_keeps_its_first_value(app, raysync, tmp_path):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, annotations: {raysync.dev/ignore-fields: data.word}}\n"
    secret += "data: {word: {{ randAlphaNum 16 | b64enc }}, round: {{ .Values.round | b64enc }}}"
    seen = []
    for each in ("one", "two"):
        raysync(["apply", "--yes", write(tmp_path, source_with(secret, {"round": each}))])
        seen.append(app.kube.get("secrets", "db", app.namespace)["data"])
    assert seen[0]["word"] == seen[1]["word"] and base64.b64decode(seen[1]["round"]) == b"two"
