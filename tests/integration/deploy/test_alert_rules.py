"""The real promtool runs the rules in deploy/alerts against series as sync exports them."""

import subprocess

import pytest
import yaml

from tests.support.alert_rules import ALERTS, rule_groups
from tests.support.cli import ROOT
from tests.support.promtool import installed_promtool

MINUTES = 150
SYNC = {"job": "raysync", "namespace": "prod"}
WORKLOAD = {"kind": "RayCluster", "workload": "ray/training"}
_OF_WORKLOAD = 'kind="RayCluster",workload="ray/training"'
REJECTED = 'commit_verdict{verdict="rejected"}'
FAILED = f'workload_state{{{_OF_WORKLOAD},state="failed"}}'
READY = f'workload_ready_pods{{{_OF_WORKLOAD},role="worker"}}'
WANTED = f'workload_wanted_pods{{{_OF_WORKLOAD},role="worker"}}'
BLOCKED = f"workload_blocked_seconds{{{_OF_WORKLOAD}}}"
DRAINING = f"workload_draining_seconds{{{_OF_WORKLOAD}}}"
SUCCESS = "last_success_timestamp_seconds{}"
HEALTHY = {
    "leader{}": lambda minute: 1,
    "source_reachable{}": lambda minute: 1,
    SUCCESS: lambda minute: 60 * minute,
    READY: lambda minute: 4,
    WANTED: lambda minute: 4,
    **dict.fromkeys((REJECTED, FAILED, BLOCKED, DRAINING), lambda minute: 0),
}
# Every trouble begins in this minute. Each has its series, its alert, and the minutes by which that fires.
START = 5
TROUBLES = {
    "rejected-commit": ({REJECTED: lambda minute: 1}, "RaysyncCommitRejected", 3),
    "git-down": ({"source_reachable{}": lambda minute: 0}, "RaysyncSourceUnreachable", 5),
    "every-worker-down": ({READY: lambda minute: 0}, "RaysyncNoWorkerReady", 13),
    "failed": ({FAILED: lambda minute: 1}, "RaysyncWorkloadFailed", 5),
    "blocked": ({BLOCKED: lambda minute: 60 * (minute - START)}, "RaysyncWorkloadBlocked", 16),
    "draining": ({DRAINING: lambda minute: 60 * (minute - START)}, "RaysyncWorkloadDraining", 121),
    "no-success": ({SUCCESS: lambda minute: 60 * START}, "RaysyncNotSucceeding", 16),
}


def replica(pod, leads, trouble=None, trouble_ends=MINUTES, namespace="prod"):
    """Its series, which exist only in the minutes that it `leads`."""
    for series, healthy in HEALTHY.items():
        troubled = (trouble or {}).get(series, healthy)
        values = [(troubled if START <= minute < trouble_ends else healthy)(minute) for minute in leads]
        labelled = series.replace("{", f'{{job="raysync",namespace="{namespace}",pod="{pod}",')
        yield {"series": f"raysync_{labelled}", "values": " ".join(["_"] * leads.start + [*map(str, values), "stale"])}


def firing(minute, *alerts):
    """Exactly these fire then. Each is given by its labels."""
    names = [",".join(f'{name}="{value}"' for name, value in labels.items()) for labels in alerts]
    return {
        "expr": 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": f"{{{each}}}", "value": 1} for each in names],
    }


@pytest.fixture
def promtool(tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rule_groups()))

    def check(series, *expectations):
        test = {"interval": "1m", "input_series": list(series), "promql_expr_test": list(expectations)}
        (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test]}))
        words = [installed_promtool(), "test", "rules", "test.yaml"]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


@pytest.mark.parametrize(("trouble", "name", "wait"), TROUBLES.values(), ids=TROUBLES)
def test_a_trouble_fires_its_alert_alone_through_a_takeover_and_until_it_is_over(promtool, trouble, name, wait):
    fires = START + wait
    takeover, ends = fires + 2, fires + 8
    alert = {"alertname": name, **SYNC, **(WORKLOAD if any("workload" in each for each in trouble) else {})}
    # For one scrape, nobody leads.
    series = [*replica("a", range(takeover), trouble), *replica("b", range(takeover + 1, MINUTES), trouble, ends)]
    steady = [minute for minute in range(fires, ends) if name != "RaysyncNotSucceeding" or minute < takeover]
    promtool(series, firing(START + 1), *(firing(minute, alert) for minute in steady), firing(ends + 3))


def test_every_sync_being_dead_fires_one_alert(promtool):
    alert = {"alertname": "RaysyncNotRunning", **SYNC}
    promtool(replica("a", range(START)), firing(START + 1), firing(START + 3, alert), firing(120, alert))


def test_standbys_without_a_leader_count_as_dead(promtool):
    standby = {"series": 'raysync_leader{job="raysync",namespace="prod",pod="b"}', "values": "0x20"}
    promtool([*replica("a", range(START)), standby], firing(START + 3, {"alertname": "RaysyncNotRunning", **SYNC}))


def test_a_sync_that_was_never_seen_counts_as_dead(promtool):
    promtool([], firing(3, {"alertname": "RaysyncNotRunning"}))


def test_a_living_sync_does_not_hide_a_dead_one(promtool):
    series = [*replica("a", range(START)), *replica("a", range(MINUTES), namespace="staging")]
    promtool(series, firing(START + 3, {"alertname": "RaysyncNotRunning", **SYNC}))


def test_a_cluster_that_wants_no_worker_fires_nothing(promtool):
    promtool(replica("a", range(MINUTES), dict.fromkeys((READY, WANTED), lambda minute: 0)), firing(60))


def test_the_monitor_and_the_secret_match_the_deployment():
    pod = yaml.safe_load((ROOT / "deploy/base/deployment.yaml").read_text())["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    monitor = yaml.safe_load((ALERTS / "pod-monitor.yaml").read_text())["spec"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert [each["port"] for each in monitor["podMetricsEndpoints"]] == [each["name"] for each in container["ports"]]

    secret = yaml.safe_load((ALERTS / "notify-secret.example.yaml").read_text())
    (read,) = (each["valueFrom"]["secretKeyRef"] for each in container["env"] if each["name"] == "RAYSYNC_NOTIFY")
    assert (read["name"], [read["key"]]) == (secret["metadata"]["name"], list(secret["stringData"]))
