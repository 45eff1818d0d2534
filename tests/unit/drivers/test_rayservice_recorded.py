"""Plans agree with what KubeRay 1.7 was seen to do. tests/support/service_recorder.py says how to record that."""

import pytest

from raysync.plan.model import Consequence
from tests.support.service_edits import check_prediction
from tests.support.service_recorder import FIXTURES, read
from tests.support.service_scenes import Planner

NAIVE = FIXTURES / "naive.jsonl"


@pytest.mark.parametrize("file", sorted({*FIXTURES.iterdir()} - {NAIVE}), ids=lambda file: file.stem)
def test_the_operator_did_what_each_plan_says(file):
    planner = Planner()
    for step in read(file):
        print(step["edits"], step["outcome"])
        decision = planner.decide(step["before"], step["manifest"])
        # The outcome is known for this write only.
        assert decision.patch == step["patch"]
        check_prediction(step, decision, planner.decide(step["after"], step["manifest"]))


def test_edits_that_cost_kubectl_a_second_cluster_cost_raysync_none():
    planned = {}
    for step in read(NAIVE):
        assert step["outcome"]["new_clusters"] == 1
        decision = Planner().decide(step["before"], step["manifest"])
        planned[step["edits"][0]] = decision.effect.consequence if decision.patch else None
    assert planned == {
        "reorder_groups": None,
        "respell_quantity": None,
        "spell_out_default": None,
        "add_group_in_front": Consequence.IN_PLACE,
    }


def test_the_recordings_hold_every_consequence_that_a_service_can_have():
    found = set()
    for file in FIXTURES.iterdir():
        planner = Planner()
        effects = [planner.decide(step["before"], step["manifest"]).effect for step in read(file)]
        found |= {each.consequence for each in effects if each}
    assert found == set(Consequence) - {Consequence.RUN_AGAIN}
