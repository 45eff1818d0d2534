"""What sync's rounds add to the history, on a virtual clock."""

import pytest

from raysync.history import of_term
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.asker import asker_annotation
from raysync.state.history import StoredHistory, with_notes
from raysync.state.kinds import RAYCLUSTER, RECORD
from raysync.state.record import record_name
from raysync.values import replace
from tests.support.manifests import cluster, group, head
from tests.support.simulator import KEY
from tests.support.virtual_sync import VirtualSync

ALWAYS = {"raysync.dev/replace-head": "always", "raysync.dev/replace-workers": "always"}


class InMemory:
    def __init__(self, *_):
        self.notes = []

    def note(self, *notes):
        self.notes += notes


@pytest.fixture(params=["direct", "kuberay"])
def sync(request, monkeypatch):
    monkeypatch.setattr(of_term, "History", InMemory)
    running = VirtualSync(request.param)
    running.history, hear = of_term.TermHistory(running, None), running.hear
    running.hear = lambda event: (hear(event), running.history.hear(event))
    running.push(cluster(group())).run(6)
    yield running
    running.controller.close()


def entries(sync, kind):
    return [each for each in with_notes(StoredHistory(), sync.history.store.notes, "id").entries if each.kind == kind]


def approve(sync):
    request = sync.sim.record.blocked.id
    annotations = {labels.APPROVED: request, **asker_annotation(labels.APPROVED, request, "ana")}
    name = Key(sync.options.owner.state_namespace, record_name(KEY))
    sync.sim.kubernetes.patch(RECORD, name, {"metadata": {"annotations": annotations}})


def test_a_job_is_said_to_be_ended_once_it_is_and_by_its_approver(sync):
    sync.sim.jobs = ["train"]
    sync.push(cluster(group(), head=head(memory="2Gi"))).run(5)
    assert entries(sync, "interrupted") == []

    approve(sync)
    sync.run(10)

    [entry] = entries(sync, "interrupted")
    assert (entry.by, entry.workloads, "train" in entry.details[0]) == ("ana", (f"raycluster/{KEY}",), True)


def test_an_approver_is_not_named_for_a_change_that_replaced_the_approved_one(sync):
    sync.sim.jobs = ["train"]
    sync.push(cluster(group(), head=head(memory="2Gi"))).run(5)
    sync.push(cluster(group(), head=head(memory="3Gi"), annotations=ALWAYS))
    approve(sync)
    sync.run(10)

    [entry] = entries(sync, "interrupted")
    assert (entry.by, "annotations" in entry.summary) == ("", True)


def test_only_the_busy_worker_of_a_roll_is_said_to_be_interrupted(sync):
    busy = sync.sim.names("workers")[0]
    sync.sim.busy = {busy}
    sync.push(cluster(group(memory="2Gi"), annotations=ALWAYS)).run(20)

    [entry] = entries(sync, "interrupted")
    [work] = entry.details
    assert work.startswith(f"on {busy}: ")


def test_a_prune_that_ends_a_job_names_the_flag(sync):
    sync.options = replace(sync.options, prune=True, interrupt=True)
    sync.history = of_term.TermHistory(sync, None)
    sync.sim.jobs = ["train"]
    sync.push(cluster(name="other")).run(10)

    assert entries(sync, "interrupted")[0].summary == "ended running work with --interrupt"
    assert f"{KEY}: deleted" in entries(sync, "commit")[0].details


def test_healing_and_idling_add_nothing(sync):
    sync.history.store.notes.clear()
    sync.sim.lose(sync.sim.names("workers")[0])
    sync.run(10)
    assert (len(sync.sim.pods()), sync.history.store.notes) == (3, [])


def test_a_secret_value_is_not_among_the_changes(sync):
    edited = cluster(group())
    container = edited["spec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]
    container["env"] = [{"name": "HF_TOKEN", "value": "hunter2hunter2"}]
    sync.push(edited).run(10)

    details = str(entries(sync, "commit")[0].details)
    assert ("env" in details, "hunter2" in details) == (True, False)


@pytest.mark.parametrize("sync", ["kuberay"], indirect=True)
def test_drift_that_comes_back_is_counted(sync):
    for _ in range(2):
        sync.sim.kubernetes.patch(RAYCLUSTER, KEY, {"spec": {"rayVersion": "2.40.0"}}, "meddler")
        sync.run(2)

    [entry] = entries(sync, "drift")
    assert (entry.times, entry.summary) == (2, "undid drift in the RayCluster ray: rayVersion, written by meddler")
