"""What a plan says of a RayJob, and what then runs."""

import pytest

from raysync.drivers.rayjob.spec import run_digest
from raysync.plan.lookups import Admission, DryRun
from raysync.plan.model import Consequence, Reason
from raysync.render.raycluster import shell_safe
from raysync.report.plan_json import _workload as as_json
from raysync.state.kinds import RAYJOB
from raysync.state.rayjob import Outcome, Phase, run_in
from tests.support.job_series import promise, recorded, series
from tests.support.job_simulator import KEY, JobSimulator, refusal
from tests.support.kueue_edits import QUEUE, SELECTOR
from tests.support.manifests import group, head
from tests.support.workloads import job

HELD = {"shutdownAfterJobFinishes": True}
SELECTING = {"clusterSelector": {"ray.io/cluster": "ray"}}


@pytest.fixture
def sim():
    return JobSimulator()


def renamed(manifest):
    return {**manifest, "metadata": {**manifest["metadata"], "name": KEY.name}}


def add_kueues_selector(sim):
    sim.patch({"spec": {"rayClusterSpec": {"headGroupSpec": {"template": {"spec": {"nodeSelector": SELECTOR}}}}}})


def test_the_plan_predicts_what_the_real_operator_was_seen_to_do():
    first, turns = series()
    sims = [JobSimulator().up(renamed(each)) for each in first]
    for edits, observations in zip(turns, recorded(), strict=True):
        for sim, edit, seen in zip(sims, edits, observations, strict=True):
            sim.set_status(**{"jobStatus": None, "reason": None} | seen["status"])
            plan = sim.commit(renamed(edit.manifest)).plan(interrupt=True)
            assert (edit.name, promise(as_json(plan), edit.manifest)) == (seen["edit"], seen["observed"])
            sim.apply(interrupt=True)
            sim.operate()


def test_the_digest_of_a_spec_never_changes_since_an_upgrade_would_run_every_job_again(sim):
    manifest = job(runtimeEnvYAML="pip: [torch]", entrypointNumCpus=1, entrypointResources='{"a": 1}')
    assert run_digest(sim.commit(manifest).wanted) == "d9b05fb9ce197850"


def test_a_job_is_released_only_after_its_uid_is_recorded(sim):
    assert sim.commit(job(**HELD)).round().pending
    assert (sim.live["spec"]["suspend"], sim.run.uid) == (True, "")
    record, release = sim.round().steps
    assert (record.stage < release.stage, sim.run.uid, sim.live["spec"]["suspend"]) == (True, sim.uid, False)
    assert not sim.plan().pending


def test_start_parameters_are_sent_as_for_a_cluster_and_are_never_absent(sim):
    sim.up(job(group("plain"), group(fields={"rayStartParams": {"resources": '{"a": 1}'}})))
    groups = sim.live["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    assert [each["rayStartParams"] for each in groups] == [{}, {"resources": shell_safe('{"a": 1}')}]


def test_a_job_that_vanished_before_its_release_is_created_again(sim):
    sim.commit(job(**HELD)).round()
    sim.vanish()
    sim.restart()
    assert len(sim.up(job(**HELD)).runs) == 1


@pytest.mark.parametrize("fields", [HELD, {}])
def test_a_job_that_vanished_unwatched_has_an_unknown_outcome_and_no_second_run(sim, fields):
    sim.up(job(**fields)).vanish()
    sim.restart()
    left = sim.apply()
    assert (sim.live, sim.run.outcome, left.changed) == (None, Outcome.UNKNOWN, False)
    assert "raysync rerun ml/train" in left.failure.remedy


@pytest.mark.parametrize("ending", ["SUCCEEDED", "FAILED", "STOPPED"])
def test_the_outcome_of_a_job_that_is_deleted_before_the_next_round_is_kept(sim, ending):
    sim.up(job()).end(ending)
    sim.vanish()
    left = sim.apply()
    assert (sim.live, sim.run.outcome, bool(left.failure)) == (None, ending.lower(), ending != "SUCCEEDED")


def test_an_attempt_that_is_retried_is_no_outcome(sim):
    sim.up(job(backoffLimit=2)).set_status(jobDeploymentStatus="Retrying", jobStatus="FAILED", failed=1)
    left = sim.apply()
    assert (left.failure, sim.run.outcome, bool(left.awaited)) == (None, None, True)


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": {"team": "a"}, "annotations": {"raysync.dev/prune": "false"}},
        {"ttlSecondsAfterFinished": 60, **HELD},
        {"submissionMode": "K8sJobMode", "entrypoint": "python train.py\n", "runtimeEnvYAML": "# none yet"},
        {"head": head(memory="1024Mi"), "backoffLimit": 1},
    ],
)
def test_an_edit_that_does_not_change_what_runs_needs_no_consent_and_can_be_taken_back(sim, fields):
    before = sim.up(job()).live
    assert not sim.commit(job(**fields)).apply().changed
    assert not sim.commit(job()).apply().changed
    assert (sim.uid, sim.live["spec"], len(sim.runs)) == (before["metadata"]["uid"], before["spec"], 1)
    assert all(sim.live["metadata"][each] == before["metadata"][each] for each in ("labels", "annotations"))


@pytest.mark.parametrize(
    ("edited", "flags"),
    [
        (job(entrypoint="other", **HELD), {}),
        (job(suspend=True, **HELD), {}),
        (job(activeDeadlineSeconds=10, **HELD), {}),
        (None, {"prune": True}),
    ],
    ids=["edit", "suspend", "deadline", "prune"],
)
def test_what_would_end_a_running_job_waits_for_it_or_for_interrupt(sim, edited, flags):
    before = sim.up(job(**HELD)).live
    (block,) = sim.commit(edited).apply(**flags).blocks
    assert (block.waits, sim.live) == (True, before)
    assert sim.plan(interrupt=True, **flags).ends == {sim.uid: "the running job train"}
    sim.end("SUCCEEDED")
    assert not sim.apply(**flags).blocks


def test_a_job_that_cannot_get_its_cluster_is_replaced_without_consent(sim):
    sim.commit(job()).apply()
    sim.set_status(jobDeploymentStatus="Initializing")
    assert [each["spec"]["entrypoint"] for each in sim.up(job(entrypoint="mended")).runs] == ["mended"]


def test_a_revert_runs_the_earlier_spec_again_unless_the_edit_was_still_waiting(sim):
    sim.up(job(entrypoint="a")).commit(job(entrypoint="b")).apply()
    sim.up(job(entrypoint="a"), "SUCCEEDED").up(job(entrypoint="b"), "SUCCEEDED")
    assert sim.commit(job(entrypoint="a")).plan().effect.consequence is Consequence.RUN_AGAIN
    assert [each["spec"]["entrypoint"] for each in sim.up(job(entrypoint="a")).runs] == ["a", "b", "a"]


def test_the_plan_says_that_resuming_starts_from_the_beginning(sim):
    sim.up(job(**HELD)).commit(job(suspend=True, **HELD)).apply(interrupt=True)
    sim.operate()
    assert sim.plan().ready
    assert "from the beginning" in sim.commit(job(**HELD)).plan().effect.summary
    assert len(sim.up(job(**HELD)).runs) == 2


def test_a_job_that_someone_else_suspended_is_not_resumed(sim):
    sim.up(job(**HELD)).patch({"spec": {"suspend": True}})
    assert "someone else" in sim.apply().awaited.cause
    assert sim.live["spec"]["suspend"]


@pytest.mark.parametrize("is_rerun", [False, True])
@pytest.mark.parametrize("refused", ["admit", "admit_service"], ids=["pod", "rayjob"])
def test_a_finished_job_is_not_deleted_for_a_successor_that_would_be_refused(sim, refused, is_rerun):
    before = sim.up(job(), "SUCCEEDED").live
    setattr(sim.lookups, refused, lambda _body: DryRun(Admission.REJECTED, "no"))
    if is_rerun:
        sim.rerun("again")
    else:
        sim.commit(job(group(memory="2Gi")))
    assert ({block.reason for block in sim.apply().blocks}, sim.live) == ({Reason.PREFLIGHT}, before)


def test_a_rerun_stops_only_the_job_that_it_names(sim):
    sim.up(job()).rerun("again interrupts another-uid")
    assert sim.apply().blocks
    sim.rerun(f"again interrupts {sim.uid}")
    assert len(sim.up(job()).up(job()).runs) == 2


@pytest.mark.parametrize("fields", [HELD, {}], ids=["held", "not-held"])
@pytest.mark.parametrize("is_rerun", [True, False], ids=["rerun", "edit"])
def test_an_old_rayjob_that_a_stale_list_hid_does_not_pass_for_the_next_run(sim, fields, is_rerun):
    hidden = sim.up(job(entrypoint="old", **fields), "SUCCEEDED").live
    sim.kubernetes.remove(RAYJOB, KEY)
    wanted = job(entrypoint="old" if is_rerun else "new", **fields)
    if is_rerun:
        sim.rerun("again")

    def come_to_light_at_the_create(step, write):
        if step.kind == RAYJOB:
            sim.kubernetes.create(RAYJOB, KEY.namespace, hidden)
            sim.set_status(**hidden["status"])
        write()

    undisturbed, sim.disturb = sim.disturb, come_to_light_at_the_create
    sim.commit(wanted).round()
    sim.disturb = undisturbed
    sim.up(wanted, "SUCCEEDED").up(wanted)
    assert [each["spec"]["entrypoint"] for each in sim.runs] == ["old", wanted["spec"]["entrypoint"]]


@pytest.mark.parametrize("ending", [None, "SUCCEEDED"])
def test_a_lost_record_runs_nothing_again(sim, ending):
    uid = sim.up(job(**HELD), ending).uid
    add_kueues_selector(sim)
    sim.lose_record()
    assert (sim.up(job(**HELD)).uid, len(sim.runs)) == (uid, 1)


def test_a_job_that_left_the_source_and_lost_its_record_is_not_run_again_by_sync(sim):
    sim.up(job(), "SUCCEEDED")
    add_kueues_selector(sim)
    sim.lose_record()
    sim.commit(None).apply(continuous=True)
    assert not sim.commit(job()).plan().effect
    sim.vanish()
    sim.commit(None).apply(continuous=True)
    assert not sim.live


@pytest.mark.parametrize("entrypoint", ["python train.py", "python older.py"])
def test_adoption_runs_nothing_and_says_if_the_job_is_not_the_sources(sim, entrypoint):
    sim.kubernetes.create(RAYJOB, KEY.namespace, job(entrypoint=entrypoint))
    sim.operate()
    add_kueues_selector(sim)
    uid, left = sim.uid, sim.commit(job()).apply(adopt=True)
    assert (sim.uid, left.changed, bool(left.not_live)) == (uid, False, entrypoint == "python older.py")


def test_a_backup_of_the_suspended_object_is_not_released_a_second_time(sim):
    sim.commit(job(**HELD)).round()
    backup = sim.live
    sim.up(job(**HELD), "SUCCEEDED").vanish()
    sim.kubernetes.create(RAYJOB, KEY.namespace, backup)
    assert len(sim.up(job(**HELD)).runs) == 1


def test_a_job_that_the_operator_refused_is_created_again_once_a_setting_is_corrected(sim):
    sim.commit(job(backoffLimit=1)).apply()
    sim.set_status(jobDeploymentStatus="ValidationFailed", message="not here")
    assert "the operator refused it: not here" in sim.apply().failure.cause
    assert len(sim.up(job()).runs) == 1


def test_a_refused_edit_in_place_does_not_undo_a_success(sim):
    sim.up(job(), "SUCCEEDED").set_status(jobDeploymentStatus="ValidationFailed")
    assert (sim.apply().failure, sim.run.outcome) == (None, Outcome.SUCCEEDED)


def test_a_fixed_job_id_blocks_a_second_run_on_the_same_cluster(sim):
    sim.lookups.listing = lambda kind, *_: [{"metadata": {"name": "ray"}}] if kind.name == "RayCluster" else []
    sim.up(job(jobId="one", **SELECTING)).set_status(jobId="one", rayClusterName="ray")
    sim.end("SUCCEEDED")
    (block,) = sim.commit(job(jobId="one", entrypoint="other", **SELECTING)).apply().blocks
    assert "Change spec.jobId" in block.problem.remedy
    assert len(sim.up(job(jobId="two", entrypoint="other", **SELECTING)).runs) == 2


def test_a_new_run_waits_until_the_last_runs_submitter_is_gone(sim):
    submitters = [{"metadata": {"name": "train"}}]
    others = sim.up(job(), "SUCCEEDED").lookups.listing
    sim.lookups.listing = lambda kind, *rest: submitters if kind.name == "Job" else others(kind, *rest)
    assert "is still there" in sim.commit(job(entrypoint="other")).apply().pending.cause
    assert not sim.live
    submitters.clear()
    assert len(sim.up(job(entrypoint="other")).runs) == 2


def test_the_id_that_a_user_gives_an_interactive_job_stays(sim):
    interactive = {"submissionMode": "InteractiveMode", "entrypoint": ""}
    sim.up(job(**interactive)).patch({"spec": {"jobId": "mine"}})
    sim.up(job(labels={"team": "a"}, **interactive))
    assert (sim.live["spec"]["jobId"], len(sim.runs)) == ("mine", 1)


@pytest.mark.parametrize(
    "fields", [{"labels": {QUEUE: "team-queue"}}, {"annotations": {"raysync.dev/ignore-fields": "spec.suspend"}}]
)
def test_a_suspend_that_is_another_controllers_is_never_written(sim, fields):
    manifest = job(suspend=True, **HELD, **fields)
    assert not sim.up(manifest).runs
    sim.patch({"spec": {"suspend": False}})
    assert (len(sim.up(manifest).runs), sim.plan().changed) == (1, False)


def test_a_waiting_job_that_leaves_its_queue_starts(sim):
    sim.up(job(labels={QUEUE: "team-queue"}, **HELD))
    assert len(sim.up(job(**HELD)).runs) == 1


def test_changes_are_by_field_inside_the_runtime_env_and_hide_secrets(sim):
    env = "pip: [{}]\nenv_vars: {{HF_TOKEN: {}}}"
    sim.up(job(runtimeEnvYAML=env.format("torch", "first-secret")), "SUCCEEDED")
    plan = sim.commit(job(runtimeEnvYAML=env.format("jax", "second-secret"))).plan()
    assert [each.path for each in plan.changes] == ["runtimeEnvYAML.env_vars.HF_TOKEN", "runtimeEnvYAML.pip"]
    assert "-secret" not in repr(as_json(plan))


@pytest.mark.parametrize("stored", [7, {}, {"phase": "newer"}, {"phase": "ended"}])
def test_a_run_that_cannot_be_read_has_an_unknown_outcome(stored):
    run = run_in({"run": stored})
    assert (run.phase, run.outcome) == (Phase.ENDED, Outcome.UNKNOWN)


def test_a_refused_create_is_still_made_after_the_next_attempt_fails_even_earlier(sim):
    def refuse(is_refused):
        def disturb(step, write):
            if is_refused(step):
                raise refusal(403)
            write()

        sim.disturb = disturb
        sim.round()

    sim.commit(job())
    refuse(lambda step: step.kind == RAYJOB)
    refuse(lambda step: "data" in step.body)
    refuse(lambda step: False)
    assert len(sim.up(job()).runs) == 1
