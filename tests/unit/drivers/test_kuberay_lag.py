"""Promises that the kuberay driver does not keep yet when the operator is one write behind."""

import pytest

from tests.support.manifests import cluster, group, head


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="apply does not wait for a removed group's pods to go")
def test_apply_does_not_end_while_the_operator_can_still_remake_a_removed_groups_pods(sim):
    sim.up(cluster(group("stays"), group("goes")))

    def tick_and_catch_up():
        moved = sim.tick()
        sim.operator.behind = False
        return moved

    sim.operator.behind = True
    list(sim.commit(cluster(group("stays"))).rounds(tick_and_catch_up))
    tick_and_catch_up()
    sim.settle()
    assert sim.names("goes") == []


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the count is lowered before the new pods can be named")
def test_reverting_a_scale_up_that_the_operator_has_yet_to_act_on_ends_no_busy_worker(sim):
    sim.up(cluster(group(replicas=2)))
    busy = sim.names("workers")
    sim.busy = set(busy)

    sim.operator.behind = True
    sim.commit(cluster(group(replicas=20))).round()
    sim.commit(cluster(group(replicas=2))).round()
    sim.tick()
    sim.operator.behind = False
    sim.settle()
    assert sim.names("workers") == busy


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the next run is blocked, though consent is on record")
def test_consent_outlives_a_run_that_dies_before_deleting_a_head_remade_from_the_old_template(sim):
    sim.up(cluster(group()))
    sim.operator.behind = True
    sim.commit(cluster(group(), head=head(memory="2Gi"))).round(replace_head=True)
    sim.tick()
    sim.operator.behind = False
    # It writes the record and dies.
    next(sim.rounds(replace_head=True))
    sim.settle()
    assert sim.apply().blocks == ()
