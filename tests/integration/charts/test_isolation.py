"""What Helm can reach, and how much it may take."""

import json
import os
import sys
from pathlib import Path

import pytest

from raysync import limits
from raysync.problems import Failure
from raysync.source import Follower, Location
from tests.support.charts import config_map, listing, own_chart, source_with
from tests.support.sources import loaded, names, read, refusal, write

pytestmark = pytest.mark.usefixtures("helm")


def value_of(folder, action):
    source = read(write(folder, source_with(config_map(f"{{{{ {action} | quote }}}}"))))
    return source.documents[0].body["data"]["key"]


def test_a_chart_resolves_no_name_and_sees_one_version_of_kubernetes(tmp_path):
    assert value_of(tmp_path, 'print (getHostByName "localhost") .Capabilities.KubeVersion.Version') == "v1.34.0"


def test_helm_gets_nothing_of_the_users_environment(tmp_path, tmp_path_factory, wrap_helm, monkeypatch):
    for name in ("RAYSYNC_GIT_PASSWORD", "HELM_PLUGINS", "HELM_NAMESPACE", "KUBECONFIG", "XDG_CONFIG_HOME", "TZ"):
        monkeypatch.setenv(name, "users-own")
    seen = tmp_path_factory.mktemp("seen") / "environment"
    wrap_helm(f"env > {seen}")
    assert value_of(tmp_path, ".Release.Namespace") == "default"
    assert "HELM_NO_PLUGINS=1" in seen.read_text()
    assert "users-own" not in seen.read_text() and os.environ["HOME"] not in seen.read_text()


def test_a_schema_that_refers_to_another_file_is_not_given_to_helm(tmp_path):
    other = write(tmp_path, {"other.json": '{"required": ["from-outside"]}'}) / "other.json"
    schema = json.dumps({"$ref": other.as_uri()})
    desired = loaded(write(tmp_path / "source", own_chart() | listing() | {"chart/values.schema.json": schema}))
    [problem] = desired.problems
    assert len(desired.clusters) == 1 and "values are not checked against this schema" in problem.cause


def test_a_missing_helm_is_named_and_a_follower_tries_again(tmp_path, helm, monkeypatch):
    follower = Follower(Location(str(write(tmp_path, own_chart() | listing()))))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Failure, match=r"raysync.yaml:1: releases\[0\]: .* needs helm, .* Install Helm 3 or 4"):
        follower.poll()
    monkeypatch.setenv("PATH", str(helm.parent))
    assert names(follower.poll()) == ["etl"]


def test_a_render_that_hangs_is_ended(tmp_path, wrap_helm, monkeypatch):
    monkeypatch.setattr(limits, "HELM_SECONDS", 1)
    pid = Path(wrap_helm('echo $$ > "$0.pid"\nexec sleep 600') + ".pid")
    assert "did not finish in 1 s" in refusal(write(tmp_path, own_chart() | listing()))
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
def test_a_render_has_bounded_memory(tmp_path, wrap_helm):
    wait = 'while [ "$(ulimit -d)" = unlimited ]; do sleep 0.01; done'
    wrap_helm(f'{wait}\necho "metadata: {{name: $(ulimit -d)}}"; exit')
    assert names(read(write(tmp_path, own_chart() | listing()))) == [limits.HELM_BYTES // 1024]


def test_too_much_output_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MIB)
    desired = loaded(write(tmp_path, source_with(config_map('{{ repeat 2000000 "a" }}'))))
    assert "renders more than 1 MiB" in desired.problems[0].cause and desired.companions == ()


@pytest.mark.parametrize("api", ["ray.io/v1", "ray.io/v1/RayCluster", "networking.k8s.io/v1/Ingress", "apps/v1"])
def test_a_template_that_asks_for_ray_or_a_common_kind_finds_it(tmp_path, api):
    assert value_of(tmp_path, f'.Capabilities.APIVersions.Has "{api}"') == "true"
