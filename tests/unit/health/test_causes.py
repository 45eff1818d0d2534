"""Each cause, from evidence as it was captured."""

from pathlib import Path

import pytest

from raysync.health.model import Code, State
from raysync.spec.model import HEAD
from tests.support.replay import frames, last

# Scene, group, code, whether it is final, and words of the summary and of the evidence.
CAPTURED = [
    ("workers", "gpu", "unschedulable", False, "node has no nvidia.com/gpu", "Insufficient nvidia.com/gpu"),
    ("workers", "selector", "unschedulable", False, "no label pool=a100", "affinity/selector"),
    ("workers", "full", "unschedulable", False, "enough free cpu", "Insufficient cpu"),
    ("workers", "scheduler", "unschedulable", False, "the scheduler absent", "Pending for"),
    ("workers", "claim", "unbound-claim", False, "the claim data", "unbound immediate"),
    ("workers", "gate", "gang-not-admitted", False, "gate example.com/queue", ""),
    ("workers", "no-image", "image-pull", True, "ray:missing cannot be pulled", "not found"),
    ("workers", "no-registry", "image-pull", True, "cannot be pulled", "connection refused"),
    ("workers", "never-pull", "image-pull", True, "cannot be pulled", "pull policy of Never"),
    ("workers", "secret", "missing-reference", False, "the Secret keys does not exist", '"keys" not found'),
    ("workers", "configmap", "missing-reference", False, "the ConfigMap settings does not", "MountVolume"),
    ("workers", "key", "missing-reference", False, "has no key mode", "couldn't find key"),
    ("workers", "non-root", "cannot-start", False, "cannot start the container", "runAsNonRoot"),
    ("workers", "crash", "crash", True, "keeps crashing", "No module named 'torch'"),
    ("workers", "no-command", "crash", True, "keeps crashing", '"start-ray": executable file not found'),
    ("workers", "killed", "crash", True, "its probe fails", "failed liveness probe"),
    ("workers", "evicted", "evicted", False, "Evicted", "exceeds the limit"),
    ("workers", "no-curl", "probe-tool-missing", True, "runs curl", "executable file not found"),
    ("workers", "not-ready", "unknown", False, "for no reason that shows", "Readiness probe failed"),
    ("workers", "not-joined", "not-joined", False, "has not joined Ray", "Ray lists 1 live node,"),
    ("workers", "finalizer", "stuck-terminating", False, "finalizer example.com/backup", "grace period"),
    ("workers", "lost", "lost-node", False, "terminating on the lost node", "grace period"),
    ("direct-joining", "no-ray", "no-ray-on-path", True, "no `ray` on its PATH", "/usr/bin:/bin"),
    ("direct-joining", "wrong-port", "wrong-port", True, "6380, and the head listens on 6379", ":6380"),
    ("direct-joining", "dns", "dns", False, "DNS does not resolve", "name does not resolve"),
    ("direct-joining", "refused", "wrong-port", False, "port 6379 of the head are refused", "connection refused"),
    ("direct-joining", "unreachable", "head-unreachable", False, "is unreachable", "timed out"),
    ("direct-joining", "version", "version-mismatch", True, "Ray 2.51.0 and the head Ray 2.52.0", "mismatch"),
    ("direct-joining", "no-wget", "probe-tool-missing", True, "runs wget", "command not found"),
    ("direct-start", "workers", "no-endpoint", False, "lacks its selector ray.io/node-type=none", "does not resolve"),
    ("operator-joining", "no-ray", "no-ray-on-path", True, "no `ray` on its PATH", "ray: command not found"),
    ("operator-joining", "wrong-port", "wrong-port", True, "6380, and the head listens on 6379", ":6380"),
    ("operator-joining", "version", "version-mismatch", True, "Ray 2.51.0 and the head Ray 2.52.0", "mismatch"),
    ("operator-joining", "no-wget", "probe-tool-missing", True, "runs wget", "command not found"),
    ("operator-start", "workers", "no-endpoint", False, "lacks its selector ray.io/node-type=none", "GCS"),
]


@pytest.mark.parametrize("row", CAPTURED, ids=lambda row: f"{row[0]}-{row[1]}")
def test_each_fault_has_one_cause_with_its_evidence_and_a_next_step(row):
    scene, group, code, final, summary, evidence = row
    health = last(scene, group).health()
    (cause,) = health.causes
    assert (health.state, cause.code, cause.final, cause.groups) == (State.DEGRADED, code, final, (group,))
    assert summary in cause.summary
    assert evidence in "\n".join(cause.evidence)
    assert cause.next_step


@pytest.mark.parametrize("group", ["dns", "refused", "unreachable"])
def test_where_rays_own_log_does_not_tell_dns_from_the_network_neither_does_status(group):
    cause = last("operator-joining", group).cause()
    assert (cause.code, cause.final) == ("head-unreachable", False)
    assert "does not say whether DNS or the network" in cause.summary
    assert "kubectl exec" in cause.next_step


def test_while_the_operators_check_is_mute_nothing_is_guessed():
    cause = frames("operator-joining", "no-ray")[0].later(45).cause()
    assert (cause.code, cause.final) == ("unknown", False)
    assert "look again" in cause.next_step


@pytest.mark.parametrize(
    ("scene", "code", "words"),
    [("operator-quota", "quota", "exceeded quota: budget"), ("operator-admission", "admission", '"gone" not found')],
)
def test_the_operators_one_refusal_explains_every_missing_pod(scene, code, words):
    (cause,) = (each for each in last(scene).health().causes if HEAD not in each.groups)
    assert (cause.code, cause.groups, cause.pods, cause.final) == (code, ("first", "second"), (), False)
    assert words in cause.evidence[0]


def test_every_code_is_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs/reference/troubleshooting.md").read_text()
    assert [code for code in Code if f"| `{code}` |" not in manual] == []


def test_workers_that_wait_for_a_crashing_head_point_at_it():
    early, late = (each.cause() for each in frames("head-crash"))
    assert (late.code, late.groups, late.waiting) == ("crash", (HEAD,), 3)
    assert "No such option" in late.evidence[-1]
    assert (early.code, early.final, late.final) == ("crash", False, True)


def test_groups_share_a_cause_only_if_it_is_the_same():
    shared = last("operator-joining", "dns", "refused").cause()
    assert (sorted(shared.groups), len(shared.pods)) == (["dns", "refused"], 2)
    causes = last("workers", "crash", "no-command").health().causes
    assert sorted((each.groups, len(each.pods)) for each in causes) == [(("crash",), 2), (("no-command",), 1)]


@pytest.mark.parametrize("scene", ["direct-start", "operator-start"])
def test_a_normal_start_is_never_a_fault(scene):
    seen = [each.health() for each in frames(scene)[:-1]]
    assert (seen[0].state, seen[-1].state) == (State.PROGRESSING, State.READY)
    assert all(each.causes for each in seen if each.state is State.PROGRESSING)
    assert [cause for each in seen for cause in each.causes if cause.is_fault or cause.final] == []


def test_a_head_that_restarts_once_is_never_final_and_its_workers_are_not_blamed():
    seen = [each.health() for each in frames("head-restart")]
    causes = [cause for each in seen for cause in each.causes]
    assert {(each.code, each.groups, each.final) for each in causes} == {
        ("crash", (HEAD,), False),
        ("not-joined", ("workers",), False),
    }
    assert all("lost its head" in each.summary for each in causes if each.code == "not-joined")
    assert seen[-1].state is State.READY


@pytest.mark.parametrize("scene", ["workers", "direct-joining", "operator-joining", "head-crash"])
def test_with_only_pods_to_go_by_no_cause_is_invented(scene):
    frame = last(scene)
    known = {group: each.code for each in frame.health().causes for group in each.groups}
    frame.forbidden = {"events", "logs", "nodes", "endpointslices", "resourcequotas"}
    health = frame.health()
    vaguer = {"unknown", "starting", "crash", "stuck-terminating"}
    assert [each for each in health.causes if each.code not in vaguer and known[each.groups[0]] != each.code] == []
    assert "not seen: " in health.notes[0]
