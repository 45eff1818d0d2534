"""Substitutions in start parameters reach the pod, and a cluster from before they did keeps its pods."""

import pytest

from raysync.drivers.kuberay import start_params
from raysync.render import raycluster
from raysync.render.pod import pods
from tests.support.manifests import cluster, group
from tests.support.simulator import Simulator

VALUE = "$(hostname -i | tr . -).peers"
# As the release before substitutions wrote it.
ESCAPED = "'$$(hostname -i | tr . -).peers'"
PARAMS = {"rayStartParams": {"node-ip-address": VALUE}}


def manifest(replicas=2, memory="1Gi", **spec):
    return cluster(group("a", replicas, PARAMS), group("b", 1, PARAMS, memory=memory), **spec)


def made_by_the_last_release(driver, body):
    sim = Simulator(driver)
    with pytest.MonkeyPatch.context() as patch:
        for module in (raycluster, start_params):
            patch.setattr(module, "shell_safe", lambda value: ESCAPED if value == VALUE else value)
        patch.setattr(pods, "substituted_params", lambda template: [])
        sim.up(body)
    return sim


def written(sim):
    return [each["rayStartParams"]["node-ip-address"] for each in sim.raycluster["spec"]["workerGroupSpecs"]]


def warned_of(plan):
    return [name for name in "ab" if any(f"node-ip-address of group {name}" in each.cause for each in plan.warnings)]


@pytest.mark.parametrize("driver", ["direct", "kuberay"])
def test_a_new_cluster_gets_no_warning_and_the_operator_gets_the_value_as_written(driver):
    sim = Simulator(driver)
    sim.up(manifest())
    assert warned_of(sim.plan()) == []
    assert driver == "direct" or written(sim) == [VALUE, VALUE]


@pytest.mark.parametrize("driver", ["direct", "kuberay"])
def test_the_escaped_spelling_counts_as_equal_until_its_group_changes(driver):
    sim = made_by_the_last_release(driver, manifest())
    kept, plan = sim.uids("a"), sim.plan()
    assert (plan.changed, warned_of(plan)) == (False, ["a", "b"])

    sim.up(manifest(replicas=3, memory="2Gi"))
    assert (kept.items() < sim.uids("a").items(), warned_of(sim.plan())) == (True, ["a"])
    assert driver == "direct" or written(sim) == [ESCAPED, VALUE]


def test_an_upgrade_restarts_nothing_under_recreate_even_if_the_record_is_lost():
    recreating = {"upgradeStrategy": {"type": "Recreate"}}
    sim = made_by_the_last_release("kuberay", manifest(**recreating))
    before = sim.uids()
    sim.lose_record()
    assert before.items() < sim.up(manifest(replicas=3, **recreating)).items()


def test_an_upgrade_does_not_respell_an_escaped_backtick():
    params = {"rayStartParams": {"temp-dir": r"/tmp/a\`b"}}
    sim = Simulator("kuberay")
    with pytest.MonkeyPatch.context() as patch:
        for module in (raycluster, start_params):
            patch.setattr(module, "shell_safe", raycluster.as_literal)
        sim.up(cluster(group(fields=params), upgradeStrategy={"type": "Recreate"}))
    plan = sim.plan()
    assert (plan.changed, plan.blocks, plan.warnings) == (False, (), ())
