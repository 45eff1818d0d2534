"""Which earlier spec a rollback chooses, what its pin holds, and when that ends."""

from datetime import UTC, datetime, timedelta
from itertools import count, islice

import pytest

from raysync.document import Document, Revision, Source
from raysync.plan.model import Plan, Reason
from raysync.plan.requests.rollback_choice import choose_pin
from raysync.problems import Failure
from raysync.report.plan_json import plan_json
from raysync.report.plan_text import plan_markdown
from raysync.spec import Key, canonical, load
from raysync.state.earlier_specs import (
    MOST_SPECS,
    Replaced,
    earlier_specs_from,
    earlier_specs_secret,
    with_replaced,
)
from raysync.state.kinds import RECORD, REQUESTS
from raysync.state.labels import PAUSED
from raysync.state.record import Driver, Record, record_name
from raysync.state.requests import PIN, Asked, Restart, Scale, Subject, requests_secret
from raysync.status.app_state.standing import of_plan, with_pin
from raysync.values import replace
from tests.support.manifests import cluster, group, head
from tests.support.simulator import KEY, OPTIONS, Simulator
from tests.unit.plan.test_requests import ask

ASKED = Asked("ana", datetime(2025, 1, 1, tzinfo=UTC))
GOOD, BAD = cluster(group()), cluster(group(memory="2Gi"))
NEW_HEAD = cluster(group(), head=head(memory="2Gi"))
both_drivers = pytest.mark.parametrize("driver", ["direct", "kuberay"])


def record_of(manifest, commit):
    return Record(KEY, OPTIONS.owner, Driver.DIRECT, "id", Revision(commit * 40, "Edit"), canonical(manifest, "ml"))


def kept_of(*history):
    kept = []
    for manifest, commit, became_ready in history:
        kept = with_replaced(kept, Replaced(record_of(manifest, commit), became_ready))
    return kept


def chosen(kept, current, commit=None, standing=None):
    return choose_pin("ml/ray", record_of(current, "f"), kept, standing, commit, ASKED)


def deployed(driver, good=GOOD, bad=BAD):
    sim = Simulator(driver)
    sim.up(good)
    (replaced,) = [step.replaces for step in sim.commit(bad).plan(replace_head=True).steps if step.replaces]
    sim.up(bad, replace_head=True)
    return sim, with_replaced([], replaced)


def pin(sim, kept, **consent):
    made = replace(choose_pin("ml/ray", sim.record, kept, None, None, ASKED), **consent)
    sim.kubernetes.create(REQUESTS, "ml", requests_secret(OPTIONS.owner, Subject("RayCluster", KEY), {PIN: made}))
    return sim


def standing(sim):
    return sim.kubernetes.snapshot.observe(KEY).requests.pin


def runs(sim, manifest):
    hashes = {each.name: each.template.hash for each in sim.record.cluster.groups}
    return sim.record.manifest == canonical(manifest, "ml") and all(pod.hash == hashes[pod.group] for pod in sim.pods())


def test_it_passes_over_a_spec_that_differs_only_in_counts_or_never_became_ready():
    broken, scaled = cluster(group(memory="3Gi")), cluster(group(replicas=5, memory="2Gi"))
    kept = kept_of((GOOD, "a", True), (broken, "b", False), (scaled, "c", True))
    assert chosen(kept, BAD).revision.commit == "a" * 40
    assert chosen(kept, BAD, "bbbb").revision.commit == "b" * 40


def test_an_unknown_commit_lists_the_choices():
    with pytest.raises(Failure, match=r'Choose from: bbbbbbb "Edit" \(not seen ready\), aaaaaaa "Edit"'):
        chosen(kept_of((GOOD, "a", True), (NEW_HEAD, "b", False)), BAD, "1234")


def test_repeating_a_rollback_does_not_return_to_the_spec_that_it_left():
    first = chosen(kept_of((GOOD, "a", True)), BAD)
    assert chosen(kept_of((GOOD, "a", True), (BAD, "b", True)), GOOD, standing=first) == first


def test_neither_scaling_nor_failed_attempts_push_out_the_last_spec_that_worked():
    scaled = [(cluster(group(replicas=number)), "a", True) for number in range(30)]
    failed = [(cluster(group(memory=f"{number}Gi")), "b", False) for number in range(2, 30)]
    assert len(kept_of(*scaled)) == 1
    kept = kept_of(*scaled, *failed)
    assert (len(kept), kept[-1].became_ready) == (MOST_SPECS, True)


def test_kept_specs_are_read_back_and_a_damaged_secret_holds_none():
    record, kept = record_of(BAD, "b"), kept_of((GOOD, "a", True))
    secret = earlier_specs_secret(record, kept)
    assert earlier_specs_from(secret, record) == kept
    assert earlier_specs_from(secret | {"data": {"specs.json.gz": "AAAA"}}, record) == []


def test_creating_a_cluster_keeps_nothing_and_replacing_a_spec_notes_that_it_was_ready():
    assert not any(step.replaces for step in Simulator().commit(GOOD).plan().steps)
    assert [each.became_ready for each in deployed("direct")[1]] == [True]


@both_drivers
def test_a_pin_follows_counts_and_policies_and_holds_other_edits(driver):
    sim = pin(*deployed(driver))
    sim.apply()
    assert runs(sim, GOOD)
    policy = {"raysync.dev/prune": "false"}
    left = sim.commit(cluster(group(replicas=3, memory="2Gi"), head=head(memory="2Gi"), annotations=policy)).apply()
    assert runs(sim, cluster(group(replicas=3), annotations=policy))
    assert (left.changed, left.pin.holds_edits) == (False, True)


@both_drivers
def test_a_pin_ends_for_good_when_git_changes_a_field_that_was_rolled_back(driver):
    sim = pin(*deployed(driver))
    sim.apply()
    assert "memory" in sim.commit(fixed := cluster(group(memory="3Gi"))).plan().pin.ends_because
    sim.apply()
    assert runs(sim, fixed) and not standing(sim)


def test_a_change_that_was_blocked_before_the_rollback_does_not_end_it():
    sim, kept = deployed("direct")
    assert sim.commit(cluster(group(memory="3Gi"), head=head(memory="2Gi"))).apply().blocks
    pin(sim, kept).apply()
    assert runs(sim, GOOD) and standing(sim)
    assert sim.commit(cluster(group(memory="3Gi"), head=head(memory="3Gi"))).plan().pin.ends_because


@both_drivers
def test_a_rollback_of_the_head_waits_for_an_approval_while_git_is_down(driver):
    sim = pin(*deployed(driver, bad=NEW_HEAD))
    sim.desired = None
    assert [block.reason for block in sim.apply(continuous=True).blocks] == [Reason.HEAD]
    sim.approve()
    sim.apply(continuous=True)
    assert runs(sim, GOOD)


def test_consent_to_interrupt_does_not_reach_a_later_scale_down():
    sim = pin(*deployed("direct"), interrupt=True)
    sim.busy = dict.fromkeys(sim.names("workers"), "Trainer")
    assert any(each.interrupted for each in sim.plan().groups)
    assert not any(each.interrupted for each in sim.commit(cluster(group(replicas=1, memory="2Gi"))).plan().groups)


@pytest.mark.parametrize("later", ["restart", "scale", "end of an override"])
def test_consent_to_interrupt_does_not_reach_a_later_request(later):
    sim, kept = deployed("direct", cluster(group(), group("other")), cluster(group(memory="2Gi"), group("other")))
    now, hour = sim.now().replace(microsecond=0), timedelta(hours=1)
    if later == "end of an override":
        ask(sim, Scale(Asked("bo", now - hour), "other", 3, now + hour))
        sim.apply()
    ask(sim, replace(choose_pin("ml/ray", sim.record, kept, None, None, Asked("ana", now)), interrupt=True))
    sim.busy = dict.fromkeys([*sim.names("workers"), *sim.names("other")], "Trainer")
    assert [each.name for each in sim.plan().groups if each.interrupted] == ["workers"]

    sim.ray.seconds += 2 * hour.seconds
    if later == "restart":
        ask(sim, Restart(Asked("bo", sim.now()), "other", frozenset(sim.uids("other").values())))
    if later == "scale":
        ask(sim, Scale(Asked("bo", sim.now()), "other", 0, sim.now() + hour))
    assert "other" not in [each.name for each in sim.plan().groups if each.interrupted]


@both_drivers
@pytest.mark.parametrize("bad", [BAD, NEW_HEAD], ids=["workers", "head"])
def test_a_rollback_is_finished_after_a_crash_at_any_write_and_its_consent_is_spent(driver, bad):
    for writes in count(1):
        sim = pin(*deployed(driver, bad=bad), replace_head=True, interrupt=True)
        has_crashed = len(list(islice(sim.rounds(), writes))) == writes
        sim.forget()
        left = sim.apply()
        assert runs(sim, GOOD) and not left.changed, writes
        assert (standing(sim).replace_head, standing(sim).interrupt) == (False, False)
        if not has_crashed:
            break
    assert writes > 3


def test_after_a_crash_at_any_write_a_pin_that_has_ended_does_not_come_back():
    for writes in range(1, 5):
        sim = pin(*deployed("direct"))
        sim.apply()
        assert len(list(islice(sim.commit(cluster(group(memory="3Gi"))).rounds(), writes))) == writes
        sim.commit(BAD).apply()
        assert runs(sim, BAD)


def test_a_pause_and_a_resume_leave_the_pin_standing():
    sim = pin(*deployed("direct"))
    for paused in ("now", None):
        sim.kubernetes.patch(RECORD, Key("ml", record_name(KEY)), {"metadata": {"annotations": {PAUSED: paused}}})
        assert sim.apply(continuous=True).pin
        assert runs(sim, BAD if paused else GOOD)


def test_the_pin_shows_in_a_plan_that_changes_nothing():
    sim = pin(*deployed("direct"))
    plan = Plan(OPTIONS, Revision(), (sim.apply(),))
    assert "rolled back by ana" in plan_markdown(plan) and "companions are not rolled back" in plan_markdown(plan)
    assert (plan.changed, plan_json(plan)["clusters"][0]["pin"]["by"]) == (False, "ana")


@pytest.mark.parametrize("keeps_name", [True, False], ids=["by name", "by type"])
def test_a_source_can_supply_neither_earlier_specs_nor_a_pin(keeps_name):
    earlier = earlier_specs_secret(record_of(BAD, "b"), [])
    for secret in (earlier, requests_secret(OPTIONS.owner, Subject("RayCluster", KEY), {})):
        name, of_type = (secret["metadata"]["name"], "Opaque") if keeps_name else ("plain", secret["type"])
        body = {"apiVersion": "v1", "kind": "Secret", "type": of_type, "metadata": {"name": name}}
        assert "raysync's own" in str(load(Source((Document(body, "secret.yaml"),)), "ml").problems[0])


def test_the_state_of_a_blocked_rollback_names_the_pin_and_the_block():
    plan = pin(*deployed("direct", bad=NEW_HEAD)).plan()
    assert with_pin(of_plan(plan), plan.pin).reason.startswith(
        "it is pinned to an earlier spec, and this replaces the head"
    )
