"""Runs rendered commands in a real bash, with a `ray` that records its arguments."""

import json

import pytest

from raysync.render.raycluster import shell_safe
from tests.support.cases import CASES
from tests.support.rendering import build, env_of, from_file, ray_of, run_ray

VALUES = [
    ("two  spaces\tand\na line", None),
    ("'$(touch ran) `touch ran` $(hostname)'", "$(touch ran) `touch ran` $(hostname)"),
    ("\\$(touch ran) \\`touch ran\\`; touch ran", "$(touch ran) `touch ran`; touch ran"),
    ("$(touch ran; `touch ran", None),
    ('it\'s "quoted" * ~ {a,b} \\n !x', None),
    ("pa$$word $ $1 $(UNSET)", None),
    ("$(echo 10.1.2.3 | tr . -).peers; touch ran", "10-1-2-3.peers; touch ran"),
    ("$(echo \"$X\" ')') `echo $(echo b)` $((1 + 2))", "a *  b ) b 3"),
    ("${X%% *} ${UNSET:-$(echo z)} ${X:-$(touch ran)} $(true)", "a z a *  b "),
    ('"$(echo "x  y")"', "x  y"),
    ("", None),
    ("$X/${X}y/$(X)/${UNSET:-z}", "a *  b/a *  by/a *  b/z"),
    ("\\$X", "$X"),
    ("'$X and $(X)'", "$X and a *  b"),
    ('"\\"$X\\" \\$X"', '"a *  b" $X'),
]
OWN_COMMANDS = [
    None,
    ["/bin/bash", "-c", "$KUBERAY_GEN_RAY_START_CMD"],
    ["/bin/sh", "-c", "exec $KUBERAY_GEN_RAY_START_CMD"],
    ["/bin/bash", "-c", 'eval "$KUBERAY_GEN_RAY_START_CMD"'],
    ["/bin/bash", "-c", "$(KUBERAY_GEN_RAY_START_CMD)"],
]


def resources_in(arguments):
    (value,) = [each.removeprefix("--resources=") for each in arguments if each.startswith("--resources=")]
    return json.loads(value)


@pytest.mark.parametrize("command", OWN_COMMANDS)
def test_a_parameter_is_one_argument_whatever_it_holds(command, tmp_path):
    cluster = build(
        head={"rayStartParams": {f"p{index:02}": value for index, (value, _) in enumerate(VALUES)}},
        container={"command": command, "env": [{"name": "X", "value": "a *  b"}]},
        metadata={"annotations": {"ray.io/overwrite-container-cmd": "true"}} if command else None,
    )
    arguments = run_ray(ray_of(cluster, "headgroup"), tmp_path)
    assert arguments[-len(VALUES) :] == [f"--p{index:02}={got or value}" for index, (value, got) in enumerate(VALUES)]
    assert not (tmp_path / "ran").exists()


def test_start_params_quoting_case(tmp_path):
    cluster = from_file(CASES / "start-params-quoting/cluster.yaml")
    got = {each.name: run_ray(ray_of(cluster, each.name), tmp_path, MY_POD_IP="10.1.2.3") for each in cluster.groups}
    assert resources_in(got["escaped"]) == resources_in(got["plain"]) == {"licence": 2, "fast_disk": 1}
    assert all("--node-ip-address=10.1.2.3" in arguments for arguments in got.values())
    head = {"--temp-dir=/tmp/ray runs; echo split", "--disable-usage-stats", "--include-dashboard=true"}
    assert head <= set(got["headgroup"])


def test_a_command_in_a_parameter_runs_in_the_pod(tmp_path):
    (tmp_path / "hostname").write_text("#!/bin/sh\necho 10.1.2.3\n")
    (tmp_path / "hostname").chmod(0o755)
    cluster = from_file(CASES / "start-param-substitution/cluster.yaml")
    for each in cluster.groups:
        arguments = run_ray(ray_of(cluster, each.name), tmp_path)
        assert "--node-ip-address=10-1-2-3.meshed-peers.default.svc.cluster.local" in arguments


@pytest.mark.parametrize(("value", "got"), [*VALUES[:5], *VALUES[6:10]])
def test_the_operators_shell_gets_the_same_argument(value, got, tmp_path):
    command = ["/bin/bash", "-c", f"ray --p={shell_safe(value)}"]
    assert run_ray({"command": command}, tmp_path, X="a *  b") == [f"--p={got or value}"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("group", "cpus"), [("half", 1), ("burstable", 3), ("unlimited", 4)])
def test_fractional_cpu_case(group, cpus, tmp_path):
    cluster = from_file(CASES / "fractional-cpu/cluster.yaml")
    ray = ray_of(cluster, group)
    (written,) = [each.template.pod_spec for each in cluster.workers if each.name == group]
    assert f"--num-cpus={cpus}" in run_ray(ray, tmp_path)
    assert ray["resources"] == written["containers"][0]["resources"]


def test_ray_takes_the_shells_place_after_the_users_command_and_a_failing_ulimit(tmp_path):
    cluster = build(container={"args": ["set -e; touch prepared # and a comment"]})
    assert run_ray(ray_of(cluster, "w"), tmp_path, RAY_START_ULIMIT_OPEN_FILES="many")[0] == "start"
    assert (tmp_path / "prepared").exists()
    assert (tmp_path / "ray.pid").read_text() == (tmp_path / "shell.pid").read_text()


def test_a_plain_start_line_stays_readable_in_its_variable():
    assert env_of(ray_of(build(), "headgroup"))["KUBERAY_GEN_RAY_START_CMD"].startswith("ray start --head --block ")


def test_accelerators_join_custom_resources(tmp_path):
    cluster = build(
        worker={"rayStartParams": {"resources": '"{\\"licence\\": 3}"'}},
        container={"resources": {"limits": {"google.com/tpu": 4, "amd.com/gpu": 2}}},
    )
    arguments = run_ray(ray_of(cluster, "w"), tmp_path)
    assert resources_in(arguments) == {"licence": 3, "TPU": 4}
    assert "--num-gpus=2" in arguments


def test_a_redis_password_reaches_ray_intact(tmp_path):
    password = {"valueFrom": {"secretKeyRef": {"name": "redis", "key": "password"}}}
    cluster = build(gcsFaultToleranceOptions={"redisAddress": "redis:6379", "redisPassword": password})
    assert "--redis-password=a $b *" in run_ray(ray_of(cluster, "headgroup"), tmp_path, REDIS_PASSWORD="a $b *")


@pytest.mark.parametrize(("given", "mode"), [({}, "disabled"), ({"RAY_AUTH_MODE": "token"}, "token")])
def test_authentication_from_env_from_is_not_switched_off(given, mode, tmp_path):
    run_ray(ray_of(build(container={"envFrom": [{"secretRef": {"name": "auth"}}]}), "w"), tmp_path, **given)
    assert f"RAY_AUTH_MODE={mode}" in (tmp_path / "ray.env").read_text().splitlines()
