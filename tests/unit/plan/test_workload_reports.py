"""What plans and results say about RayServices and RayJobs, and when a shown plan of one is stale."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

from raysync.cli.plan_output import show_result
from raysync.document import Document, Revision, Source
from raysync.plan.model import (
    Action,
    Block,
    ClusterPlan,
    Consequence,
    DeploymentEffect,
    FieldChange,
    GroupEffect,
    Peak,
    Plan,
    Reason,
    Result,
    WorkloadEffect,
    WorkloadPlan,
    WorkloadResult,
)
from raysync.plan.options import Options
from raysync.plan.saved import dump_plan, load_plan
from raysync.plan.shown import ShownPlan
from raysync.problems import Problem, warning
from raysync.report.plan_json import plan_json
from raysync.report.plan_text import plan_lines, plan_markdown, result_line, summary
from raysync.spec import load, manifest_digest
from raysync.spec.model import HEAD, Key, WorkloadKind
from raysync.state.labels import Owner
from raysync.state.record import Driver
from raysync.values import replace
from tests.support.workloads import job

KEY = Key("ml", "x")
SERVICE = WorkloadPlan(WorkloadKind.SERVICE, KEY, Action.UPDATE, "x.yaml", before="old", after="new")
JOB = replace(SERVICE, kind=WorkloadKind.JOB)
IGNORED = warning("the operator ignores tolerations", "Change the template too.")
BUSY = Block(Reason.BUSY, Problem("it is running", "Pass --interrupt."))
SECOND_CLUSTER = WorkloadEffect(
    Consequence.SECOND_CLUSTER,
    "a second cluster starts",
    groups=(GroupEffect(HEAD, create=1), GroupEffect("gpu", create=2)),
    peak=Peak(6, Fraction(9, 2), Fraction(4)),
)


def plan_of(*workloads, clusters=()):
    return Plan(Options(Owner("prod", "ml"), "ml"), Revision(), clusters, workloads=workloads)


def text_of(*workloads):
    return [str(line) for line in plan_lines(plan_of(*workloads))][2:]


def leading_to(consequence, plan=SERVICE, **effect):
    return replace(plan, effect=consequence and WorkloadEffect(consequence, "so it goes", **effect))


def test_a_second_cluster_is_shown_with_its_pods_and_the_peak():
    service = replace(SERVICE, changes=(FieldChange(HEAD, "image", "a", "b"),), effect=SECOND_CLUSTER)
    assert text_of(service) == [
        "~ RayService ml/x  x.yaml",
        "    head: image  a -> b",
        "    a second cluster starts",
        "    head   1 created",
        "    gpu    2 created",
        "    while both clusters run: 6 pods, 4.5 CPUs, 4 GPUs",
        "",
        "1 RayService to update. 1 second cluster to start.",
    ]
    effect = json.loads(json.dumps(plan_json(plan_of(service))))["workloads"][0]["effect"]
    assert (effect["consequence"], effect["peak"]) == ("second-cluster", {"pods": 6, "cpus": 4.5, "gpus": 4})


def test_an_edit_in_place_says_of_each_deployment_whether_its_replicas_restart():
    deployments = (
        DeploymentEffect("shop", "Cart", Action.UPDATE, restarts_replicas=True),
        DeploymentEffect("shop", "Till", Action.UPDATE),
        DeploymentEffect("old", None, Action.DELETE),
    )
    assert text_of(leading_to(Consequence.IN_PLACE, deployments=deployments))[2:5] == [
        "    application shop, deployment Cart: updated, and its replicas restart",
        "    application shop, deployment Till: updated, and no replica restarts",
        "    application old: removed",
    ]


def test_an_ignored_edit_is_mentioned_before_it_is_applied_afterwards_and_on_every_later_plan():
    edited = replace(leading_to(Consequence.IGNORED), not_live=(IGNORED,))
    later = replace(SERVICE, action=Action.NONE, not_live=(IGNORED,))
    result = Result((), workloads=(WorkloadResult(SERVICE.kind, KEY, written=True),))
    mention = "1 RayService has edits that are not live."
    assert summary(plan_of(edited)) == f"1 RayService to update. {mention}"
    assert str(result_line(plan_of(edited), result)) == f"Applied: 1 RayService written for the operator. {mention}"
    assert summary(plan_of(later)) == f"Nothing to apply. 1 RayService unchanged. {mention}"
    assert "    not live: the operator ignores tolerations. Change the template too." in text_of(later)
    assert plan_json(plan_of(later))["workloads"][0]["notLive"][0]["remedy"] == IGNORED.remedy


def test_work_is_at_stake_while_the_change_is_blocked_and_interrupted_once_it_is_not():
    consented = replace(leading_to(Consequence.RUN_AGAIN, JOB), ends={"uid": "the running job"})
    blocked = replace(consented, blocks=(BUSY,))
    assert "    interrupted: the running job" in text_of(consented)
    assert summary(plan_of(consented)) == "1 RayJob to update. 1 job to run again."
    assert text_of(blocked)[2:] == [
        "    at stake: the running job",
        "    blocked: it is running. Pass --interrupt.",
        "",
        "1 RayJob blocked.",
    ]


def test_the_summary_counts_each_kind_and_says_whose_pods_it_counts():
    cluster = ClusterPlan(KEY, Driver.DIRECT, Action.NONE, groups=(GroupEffect(HEAD, kept=1),))
    plan = plan_of(replace(JOB, action=Action.CREATE), SERVICE, clusters=(cluster,))
    assert summary(plan) == "Pods of clusters: 1 kept. 1 cluster unchanged. 1 RayService to update. 1 RayJob to create."


def test_a_settled_workload_is_only_counted_and_a_failed_one_is_shown():
    settled = replace(JOB, action=Action.NONE)
    assert text_of(settled) == ["No changes. 1 RayJob unchanged."]
    assert "    failed: exit code 3" in text_of(replace(settled, failure=Problem("exit code 3")))


def test_what_a_user_wrote_stays_inside_the_markdown_fence():
    deployments = (DeploymentEffect("a\n```\n# b", None, Action.CREATE),)
    markdown = plan_markdown(plan_of(leading_to(Consequence.IN_PLACE, deployments=deployments)))
    outside, inside = markdown.split("````text\n")
    assert outside == "### raysync plan\n\n**1 RayService to update.**\n\n"
    assert "    application a ``` # b: added\n````" in inside


@pytest.mark.parametrize("output", ["text", "markdown", "json"])
def test_a_failed_job_ends_with_its_log_in_every_form(output, capsys):
    failed = WorkloadResult(JOB.kind, KEY, written=True, problems=(Problem("it failed"),), log=("KeyError: 7",))
    show_result(plan_of(JOB), Result((), workloads=(failed,)), output)
    printed = capsys.readouterr()
    assert "RayJob ml/x: it failed" in printed.err
    if output == "json":
        assert json.loads(printed.out)["result"]["workloads"][0]["log"] == ["KeyError: 7"]
    else:
        assert "The end of the log of RayJob ml/x:\n    KeyError: 7\n" in printed.out
        assert "Not complete: 1 RayJob written for the operator. 1 RayJob failed." in printed.out


def objections(shown, now):
    return [each.cause for each in ShownPlan.of(plan_of(shown)).objections(plan_of(now))]


@pytest.mark.parametrize(
    ("shown", "now", "happening"),
    [
        (Consequence.IN_PLACE, Consequence.SECOND_CLUSTER, "start a second cluster"),
        (Consequence.IGNORED, Consequence.IN_PLACE, "be changed in place"),
        (None, Consequence.RUN_AGAIN, "run again"),
        (Consequence.START, Consequence.RUN_AGAIN, "run again"),
        (None, Consequence.START, "be started"),
        (None, Consequence.STOP, "be stopped"),
    ],
)
def test_a_graver_consequence_makes_a_shown_plan_stale(shown, now, happening):
    cause = f"the plan is stale: RayService ml/x: it would now {happening}, which the plan did not show"
    assert objections(leading_to(shown), leading_to(now)) == [cause]


@pytest.mark.parametrize("now", [Consequence.SECOND_CLUSTER, Consequence.IN_PLACE, Consequence.IGNORED, None])
def test_the_same_or_a_milder_consequence_does_not(now):
    assert objections(leading_to(Consequence.SECOND_CLUSTER), replace(leading_to(now), before="new")) == []


@pytest.mark.parametrize(
    ("difference", "cause"),
    [
        ({"before": "other"}, "changed after the plan was made"),
        ({"ends": {"uid-2": "a later run"}}, "end work that the plan did not show (a later run)"),
        ({"changes": (FieldChange("gpu", "image", "a", "b"),)}, "change image of group gpu"),
        ({"action": Action.ADOPT}, "be adopted"),
        (
            {"effect": WorkloadEffect(Consequence.IN_PLACE, "", (DeploymentEffect("a", "B", Action.UPDATE, True),))},
            "restart the replicas of a/B",
        ),
    ],
)
def test_anything_else_that_was_not_shown_makes_it_stale(difference, cause):
    shown = replace(leading_to(Consequence.IN_PLACE), ends={"uid-1": "a run"})
    (objection,) = objections(shown, replace(shown, **difference))
    assert cause in objection


def reloaded(plan, manifest):
    desired = load(Source((Document(manifest, "x.yaml"),)), "ml", manage=[manifest["kind"]])
    return load_plan(dump_plan(plan_of(plan), desired), "plan.json")


def test_a_saved_plan_covers_the_rest_of_its_own_interrupted_run():
    saved = reloaded(replace(leading_to(Consequence.START, JOB), blocks=(BUSY,), after="old"), job(name="x"))
    recorded = manifest_digest(saved.desired.workloads[0].manifest)
    release = (FieldChange("", "suspend", "true", None),)
    rest = replace(leading_to(Consequence.START, JOB), before=recorded, changes=release)
    assert saved.shown.objections(plan_of(rest)) == []


def test_every_field_of_a_saved_plan_of_format_2_is_read():
    """Never edit that fixture."""
    saved = load_plan((Path(__file__).parents[2] / "fixtures/plan-format-2.json").read_bytes(), "plan.json")
    service, pruned = (WorkloadKind.SERVICE, Key("ml", "shop")), (WorkloadKind.JOB, Key("ml", "train"))
    assert [(each.kind, each.key) for each in saved.desired.workloads] == [service]
    assert saved.desired.workload_kinds == set(WorkloadKind)
    assert (saved.options.only, saved.options.only_workloads) == (set(), {service, pruned})
    shown = saved.shown.workloads
    assert (shown[service].consequence, shown[service].writes) == ("second-cluster", {"change image of the head"})
    assert (shown[pruned].records, shown[pruned].ends) == ({"old", ""}, {"uid-1"})
