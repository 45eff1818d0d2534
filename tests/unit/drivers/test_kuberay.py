"""What the kuberay driver writes, and which pods that costs under an operator that rolls nothing."""

from datetime import timedelta

import pytest

from raysync.plan.model import Action, Reason
from raysync.plan.steps import Verb
from raysync.spec import HEAD
from raysync.state import labels
from raysync.state.kinds import POD, RAYCLUSTER, RECORD, SERVICE
from tests.support.manifests import cluster, group, head
from tests.support.simulated_kubernetes import Conflict
from tests.support.simulator import KEY, in_order

RECREATE = {"upgradeStrategy": {"type": "Recreate"}}


def stored_group(raycluster, name="workers"):
    return next(each for each in raycluster["spec"]["workerGroupSpecs"] if each["groupName"] == name)


def victims(stored):
    return stored.get("scaleStrategy", {}).get("workersToDelete", [])


def memory(template):
    return template["spec"]["containers"][0]["resources"]["limits"]["memory"]


def memories(sim, group_name=None):
    return [memory(sim.kubernetes.get(POD, KEY._replace(name=name))) for name in sim.names(group_name)]


def deleted(sim):
    return sorted(pod.name for pod in sim.deleted)


def reasons(plan):
    return [block.reason for block in plan.blocks]


def edit_group(sim, manager, **fields):
    groups = [stored_group(sim.raycluster) | fields]
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"spec": {"workerGroupSpecs": groups}}, manager)
    sim.settle()


def elastic(most=8, **pod):
    bounds = {"minReplicas": 1, "maxReplicas": most}
    return cluster(group(replicas=1, fields=bounds, **pod), enableInTreeAutoscaling=True)


def test_a_new_cluster_is_one_raycluster_and_raysync_makes_no_pod(sim):
    steps = list(sim.commit(cluster(group())).rounds())
    assert [(step.verb, step.kind) for step in steps] == [(Verb.CREATE, RECORD), (Verb.APPLY, RAYCLUSTER)]
    sim.settle()
    assert (len(sim.pods()), sim.plan().ready, sim.plan().changed) == (3, True, False)


def test_a_roll_names_no_victim_before_the_write_that_brings_the_new_template(sim):
    sim.up(cluster(group(replicas=4)))
    old = sim.names("workers")
    steps = list(sim.commit(cluster(group(replicas=4, memory="2Gi"))).rounds())

    written = [stored_group(step.body) for step in steps if step.kind == RAYCLUSTER]
    assert [(memory(each["template"]), each["replicas"], len(victims(each))) for each in written[:2]] == [
        ("2Gi", 4, 0),
        ("2Gi", 4, 1),
    ]
    assert sorted(name for each in written for name in victims(each)) == old == deleted(sim)
    assert {step.verb for step in steps if step.kind == POD} == {Verb.DRAIN}
    assert memories(sim, "workers") == ["2Gi"] * 4
    assert victims(stored_group(sim.raycluster)) == []


def test_a_roll_chooses_no_second_victim_while_the_operator_has_yet_to_see_the_first(sim):
    before = sim.up(cluster(group(replicas=4)))
    sim.operator.behind = True
    left = sim.commit(cluster(group(replicas=4, memory="2Gi"))).apply()
    assert (len(victims(stored_group(sim.raycluster))), sim.uids()) == (1, before)
    assert "operator is running" in left.pending["workers"].remedy


def test_editing_one_group_keeps_every_other_pod(sim):
    sim.up(cluster(group("a"), group("b")))
    old = sim.names("b")
    sim.commit(cluster(group("a"), group("b", memory="2Gi"))).apply()
    assert deleted(sim) == old


def test_a_scale_down_names_its_victims_in_the_write_that_lowers_the_count(sim):
    sim.up(cluster(group(replicas=4)))
    # Left to itself, the operator would take the first two.
    names = sim.names("workers")
    sim.busy = set(names[:2])
    sim.commit(cluster(group(replicas=2))).drain().round()
    stored = stored_group(sim.raycluster)
    assert (stored["replicas"], victims(stored)) == (2, names[2:])

    assert not sim.apply().changed
    assert deleted(sim) == names[2:]


def test_a_scale_down_beside_a_terminating_pod_costs_no_healthy_one(sim):
    sim.up(cluster(group(replicas=3)))
    going = sim.names("workers")[-1]
    sim.kubernetes.delete(POD, KEY._replace(name=going))
    sim.commit(cluster(group(replicas=2))).round()
    sim.tick(lambda pod: False)
    assert deleted(sim) == [going]


def test_a_scale_down_keeps_the_count_up_for_busy_workers(sim):
    sim.up(cluster(group(replicas=4)))
    busy = sim.names("workers")[:2]
    sim.busy = set(busy)
    assert sim.commit(cluster(group(replicas=1, fields={"maxReplicas": 1}))).apply().pending
    assert (sim.names("workers"), stored_group(sim.raycluster)["replicas"]) == (busy, 2)

    sim.busy = {busy[0]}
    assert not sim.apply().changed
    assert sim.names("workers") == busy[:1]


def test_a_roll_holds_a_busy_worker_until_it_is_idle(sim):
    sim.up(cluster(group(replicas=3)))
    busy, *idle = sim.names("workers")
    sim.busy = {busy}
    left = sim.commit(cluster(group(replicas=3, memory="2Gi"))).apply()
    assert deleted(sim) == idle
    assert [name for each in left.groups for name in each.held] == [busy]

    sim.busy = set()
    assert not sim.apply().changed
    assert memories(sim, "workers") == ["2Gi"] * 3


def test_raysync_deletes_the_pods_of_a_removed_group_once_they_are_idle(sim):
    sim.up(cluster(group("stays"), group("goes")))
    busy, idle = sim.names("goes")
    sim.busy = {busy}
    sim.commit(cluster(group("stays"))).apply()
    assert [each["groupName"] for each in sim.raycluster["spec"]["workerGroupSpecs"]] == ["stays"]
    assert deleted(sim) == [idle]

    sim.busy = set()
    assert not sim.apply().changed
    assert (deleted(sim), sim.names("goes")) == ([busy, idle], [])


def test_a_suspend_is_written_only_when_no_worker_is_busy(sim):
    sim.up(cluster(group()))
    busy = sim.names("workers")[0]
    sim.busy = {busy}
    sim.commit(cluster(group(), suspend=True)).apply()
    assert not sim.raycluster["spec"].get("suspend")
    assert sim.names() == [*sim.names(HEAD), busy]

    sim.busy = set()
    assert not sim.apply().changed
    assert (sim.raycluster["spec"]["suspend"], sim.pods()) == (True, [])


def test_dropping_suspend_from_git_resumes_the_cluster(sim):
    sim.up(cluster(group(), suspend=True))
    assert len(sim.up(cluster(group()))) == 3
    assert sim.raycluster["spec"]["suspend"] is False


def test_a_new_head_is_not_written_without_consent(sim):
    before, spec = sim.up(cluster(group())), sim.raycluster["spec"]
    left = sim.commit(cluster(group(), head=head(memory="2Gi"))).apply()
    assert reasons(left) == [Reason.HEAD]
    assert (sim.uids(), sim.raycluster["spec"]) == (before, spec)


def test_the_head_goes_after_its_template_is_written_and_before_its_workers(sim):
    before = sim.up(cluster(group()))
    steps = list(sim.commit(cluster(group(), head=head(memory="2Gi"))).rounds(replace_head=True))
    sim.settle()
    assert [step.kind for step in steps if step.kind != RECORD][:2] == [RAYCLUSTER, POD]
    assert [pod.group for pod in sim.deleted] == [HEAD, "workers", "workers"]
    assert (deleted(sim), memories(sim, HEAD), len(sim.pods())) == (sorted(before), ["2Gi"], 3)


def test_a_head_that_a_lagging_operator_remade_from_the_old_template_is_replaced_too(sim):
    sim.up(cluster())
    sim.operator.behind = True
    sim.commit(cluster(head=head(memory="2Gi"))).round(replace_head=True)
    sim.tick()
    assert memories(sim) == ["1Gi"]

    sim.operator.behind = False
    assert not sim.apply(replace_head=True).changed
    assert memories(sim) == ["2Gi"]


def test_the_autoscalers_count_is_no_drift_and_survives_a_roll(sim):
    sim.up(elastic())
    edit_group(sim, "autoscaler", replicas=5)
    assert not sim.plan().changed

    assert not sim.commit(elastic(memory="2Gi")).apply().changed
    assert memories(sim, "workers") == ["2Gi"] * 5


def test_a_write_cannot_undo_a_scaling_that_came_after_the_read(sim):
    sim.up(elastic())
    (write,) = (step for step in sim.commit(elastic(most=9)).plan().steps if step.kind == RAYCLUSTER)
    edit_group(sim, "autoscaler", replicas=4)
    with pytest.raises(Conflict, match="resourceVersion"):
        sim.take(write)

    sim.apply()
    assert (stored_group(sim.raycluster)["maxReplicas"], len(sim.pods("workers"))) == (9, 4)


def test_a_lower_maximum_removes_the_idle_workers_that_the_operator_would_leave(sim):
    sim.up(elastic())
    edit_group(sim, "autoscaler", replicas=4)
    busy = sim.names("workers")[0]
    sim.busy = {busy}
    sim.commit(elastic(most=1)).apply()
    assert sim.names("workers") == [busy]


def test_under_recreate_a_workers_edit_needs_consent_and_then_costs_every_pod(sim):
    before = sim.up(cluster(group(), **RECREATE))
    left = sim.commit(cluster(group(memory="2Gi"), **RECREATE)).apply()
    assert (reasons(left), sim.uids()) == ([Reason.HEAD], before)
    assert sim.plan(replace_head=True).bounds.total() == 3

    assert not sim.apply(replace_head=True).changed
    assert (deleted(sim), memories(sim, "workers")) == (sorted(before), ["2Gi"] * 2)


def test_under_recreate_scaling_and_reordering_restart_nothing(sim):
    before = sim.up(cluster(group("a"), group("b"), **RECREATE))
    after = sim.up(cluster(group("b", 3), group("a"), **RECREATE))
    assert before.items() < after.items()


@pytest.mark.parametrize("strategy", [{}, RECREATE])
def test_adoption_needs_its_flag_and_then_leaves_the_spec_and_the_pods_alone(sim, strategy):
    manifest = cluster(group(), **strategy)
    sim.kubernetes.create(RAYCLUSTER, KEY.namespace, manifest, "helm")
    sim.settle()
    before = sim.uids()
    assert reasons(sim.commit(manifest).apply()) == [Reason.OWNER]

    assert sim.plan(adopt=True).action is Action.ADOPT
    sim.apply(adopt=True)
    assert not sim.plan().changed
    assert sim.raycluster["metadata"]["labels"][labels.APP] == "prod"
    assert (len(before), sim.uids(), sim.raycluster["metadata"]["generation"]) == (3, before, 1)


@pytest.mark.parametrize("adopted", [False, True])
def test_a_field_that_leaves_git_leaves_the_raycluster_whoever_first_wrote_it(sim, adopted):
    manifest = cluster(group(), headServiceAnnotations={"team": "ml"})
    if adopted:
        sim.kubernetes.create(RAYCLUSTER, KEY.namespace, manifest, "helm")
        sim.settle()
    before = sim.up(manifest, adopt=True)
    assert sim.up(cluster(group())) == before
    assert "headServiceAnnotations" not in sim.raycluster["spec"]


def test_a_hand_edit_is_undone_and_only_the_pods_made_from_it_are_replaced(sim):
    before = sim.up(cluster(group()))
    sim.kubernetes.now += timedelta(minutes=1)
    edited = stored_group(sim.raycluster)["template"] | {"spec": group(memory="9Gi")["template"]["spec"]}
    sim.lose(lost := sim.names("workers")[0])
    edit_group(sim, "kubectl-edit", template=edited)
    assert sorted(memories(sim, "workers")) == ["1Gi", "9Gi"]

    assert not sim.apply().changed
    assert memories(sim, "workers") == ["1Gi"] * 2
    assert before.keys() - sim.uids().keys() == {lost}


def test_a_multi_host_group_rolls_one_whole_replica_at_a_time(sim):
    sim.up(cluster(group(replicas=3, fields={"numOfHosts": 2})))
    steps = list(sim.commit(cluster(group(replicas=3, fields={"numOfHosts": 2}, memory="2Gi"))).rounds())
    batches = [[pod.replica_name for pod in step.ends] for step in steps if step.ends]
    assert [(len(each), len(set(each))) for each in batches] == [(2, 1)] * 3
    assert memories(sim, "workers") == ["2Gi"] * 6


@pytest.mark.parametrize(("old", "new"), [(1, 2), (2, 1), (2, 3)])
def test_another_number_of_hosts_is_written_only_when_the_whole_group_may_go(sim, old, new):
    before = sim.up(cluster(group(fields={"numOfHosts": old})))
    sim.busy = {sim.names("workers")[0]}
    sim.commit(cluster(group(fields={"numOfHosts": new}))).apply()
    assert (sim.uids(), stored_group(sim.raycluster)["numOfHosts"]) == (before, old)

    sim.busy = set()
    assert not sim.apply().changed
    assert (len(sim.deleted), len(sim.pods("workers"))) == (2 * old, 2 * new)


def test_a_lost_record_is_rebuilt_and_the_spec_is_not_written(sim):
    before = sim.up(cluster(group()))
    sim.lose_record()
    assert not sim.apply().changed
    assert sim.record
    assert (sim.uids(), sim.raycluster["metadata"]["generation"]) == (before, 1)


def test_prune_deletes_the_raycluster_then_the_record_and_leaves_the_rest_to_kubernetes(sim):
    sim.up(cluster(group()))
    plan = sim.commit().drain(prune=True, allow_empty=True).round(prune=True, allow_empty=True)
    assert [(step.verb, step.kind) for step in in_order(plan)] == [(Verb.DELETE, RAYCLUSTER), (Verb.DELETE, RECORD)]
    sim.settle()
    assert (sim.kubernetes.all(POD), sim.kubernetes.all(SERVICE)) == ({}, {})
