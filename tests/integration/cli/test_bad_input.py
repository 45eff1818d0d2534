"""Bad input gets a clear error, exit status 1 and no write. The runner fails any test that sees a traceback."""

import socket

import pytest
import yaml

from tests.support.cases import case
from tests.support.manifests import as_yaml, cluster, group


@pytest.mark.parametrize(
    ("name", "file", "words"),
    [
        ("duplicate-group", "cluster.yaml", ["groupName", "workers", "[0]", "[2]"]),
        ("long-name", "cluster.yaml", ["metadata.name", "53"]),
        ("yaml-scalars", "after.yaml", ["env[4].value", "env[5].value", "env[6].value"]),
    ],
)
def test_an_invalid_manifest_writes_nothing(app, raysync, proxy, namespace, name, file, words):
    app.write(cluster(group(), name="valid"), case(name, file, namespace))
    for result in (raysync("validate", app.file, expect=1), app.plan(expect=1), app.apply(expect=1)):
        assert f"{app.file}:" in result.err
        assert all(word in result.err for word in words)
    assert [each for each in proxy.requests if each.method != "GET"] == []


def test_scalars_reach_the_pod_as_kubectl_reads_them(app, namespace):
    app.up(case("yaml-scalars", "before.yaml", namespace))
    spec = next(pod for pod in app.pods() if pod["metadata"]["labels"]["ray.io/node-type"] == "worker")["spec"]
    values = [each.get("value") for each in spec["containers"][0]["env"]]
    assert {"12:30", "2025-01-15", "2025-01-15T10:00:00Z", "="} <= set(values)
    assert (spec["enableServiceLinks"], spec["terminationGracePeriodSeconds"]) == (False, 100)


def test_autoscaling_is_refused_by_name_and_nothing_is_written(app, proxy):
    app.write(cluster(group(), name="fine"), cluster(group(), enableInTreeAutoscaling=True))
    assert "enableInTreeAutoscaling" in (error := app.apply(expect=1).err)
    assert "--driver kuberay" in error
    assert proxy.writes() == []


def test_without_a_terminal_apply_needs_yes(app, raysync, proxy):
    assert "--yes" in raysync("apply", app.write(cluster()).file, expect=1).err
    assert proxy.requests == []


def test_a_held_lease_names_its_holder(app, kube, namespace, proxy):
    spec = {"holderIdentity": "apply@laptop", "leaseDurationSeconds": 600}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "raysync-default"}}
    kube.create(lease | {"spec": spec}, namespace)

    assert "held by apply@laptop" in app.write(cluster()).apply("--lock-timeout", "1s", expect=1).err
    assert proxy.writes() == []


def test_the_lease_is_released(app, kube, namespace):
    app.write(cluster()).apply()
    assert not kube.get("leases", "raysync-default", namespace)["spec"].get("holderIdentity")


def test_a_refused_permission_is_one_line(app, kube, namespace, proxy):
    proxy.token = kube.token("default", namespace)
    [line] = app.write(cluster()).plan(expect=1).err.splitlines()
    assert "is forbidden" in line


def test_no_cluster_is_one_line(offline_raysync, tmp_path):
    [line] = offline_raysync("plan", "-", input=as_yaml(cluster()), expect=1).err.splitlines()
    assert "no Kubernetes cluster is configured" in line

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unused.getsockname()[1]}"
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "c", "user": {"token": "t"}}],
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        result = offline_raysync("plan", "-", "--kubeconfig", tmp_path / "config", input=as_yaml(cluster()), expect=1)
    [line] = result.err.splitlines()
    assert f"cannot reach Kubernetes at {server}" in line


def test_an_unknown_ref_is_one_line(raysync, git_repo):
    git_repo.commit({"ray.yaml": as_yaml(cluster())})
    [line] = raysync("plan", git_repo.url, "--ref", "nope", expect=1).err.splitlines()
    assert "nope" in line


@pytest.mark.parametrize(
    "words",
    [
        ["plan"],
        ["apply"],
        ["nonsense"],
        ["plan", ".", "--prune"],
        ["plan", ".", "--app", "a,b=c"],
        ["apply", ".", "--timeout", "soon"],
        ["plan", ".", "-o", "xml"],
    ],
)
def test_a_usage_error_exits_with_1(offline_raysync, words):
    assert "Error" in offline_raysync(words, expect=1).err


def test_a_missing_volcano_crd_is_an_error_before_anything_is_written(app, proxy):
    app.write(cluster(name="plain"), cluster(labels={"volcano.sh/queue-name": "research"}))
    assert "no PodGroup CRD" in app.apply(expect=1).err
    assert proxy.writes() == []
