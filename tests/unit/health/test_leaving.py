"""What `status` says of workers that have to go, in the simulator and under either driver."""

from types import SimpleNamespace

import pytest

from raysync.health.assess import assess
from raysync.health.model import Code, Leaving, State, Status
from raysync.report.health_json import status_json
from raysync.report.health_text import status_lines
from raysync.report.html.pages import status_html
from raysync.spec import HEAD
from raysync.state.activity import Answer
from raysync.state.kinds import POD
from raysync.values import replace
from tests.support.health import HOSTILE
from tests.support.simulator import KEY, Simulator
from tests.unit.plan.test_draining import spec

LONG = 10_000


@pytest.fixture(params=["direct", "kuberay"])
def sim(request):
    return Simulator(request.param)


def health(sim, ask_ray=True):
    observed = replace(sim.kubernetes.snapshot.observe(KEY), cordoned_nodes=sim.cordoned_nodes)
    pods = list(sim.kubernetes.all(POD).values())
    pod_lookups = SimpleNamespace(pods=lambda _: pods, events=lambda _: [], log=lambda *_: "")
    return assess(KEY, observed, sim, pod_lookups, ask_ray=ask_ray)


def text(sim):
    return "\n".join(line.text for line in status_lines(Status(sim.now(), (health(sim),))))


def faults(sim):
    return [each for each in health(sim).causes if each.is_fault]


def cordon_one(sim, **policy):
    """Two workers run long tasks, and a roll has cordoned one. Returns that one and the other."""
    sim.up(spec(**policy))
    sim.jobs, sim.ray.tasks = ["training"], dict.fromkeys(sim.names("workers"), LONG)
    sim.commit(spec(memory="2Gi", **policy)).round()
    (cordoned,), (other,) = sim.ray.cordoned, set(sim.names("workers")) - sim.ray.cordoned
    return cordoned, other


def test_each_worker_that_has_to_go_is_named_with_its_own_work_and_what_it_waits_for(sim):
    sim.up(spec(3))
    held, *others = sim.names("workers")
    sim.jobs, sim.busy, sim.ray.tasks = ["training"], {held}, dict.fromkeys(others, LONG)
    sim.commit(spec(3, "2Gi")).round()
    (draining,), (waiting,), cordoned_at = sim.ray.cordoned, set(others) - sim.ray.cordoned, sim.now()
    sim.ray.seconds += 30

    assert [(each.pod, each.state, each.work, each.cordoned_at) for each in health(sim).leaving] == [
        (held, Leaving.HELD, ("actor Trainer",), None),
        (draining, Leaving.DRAINING, ("task step",), cordoned_at),
        (waiting, Leaving.WAITING, ("task step",), None),
    ]
    status = Status(sim.now(), (health(sim),))
    for shown in (text(sim), status_html(status)):
        assert f"{held} is held: actor Trainer" in shown
        assert f"{draining} is draining since {cordoned_at:%Y-%m-%d %H:%M:%S} UTC: task step" in shown
        assert f"{waiting} is waiting for its turn: task step" in shown
    assert status_json(status)["clusters"][0]["leaving"][1] == {
        "pod": draining,
        "group": "workers",
        "state": "draining",
        "work": ("task step",),
        "cordonedAt": cordoned_at.isoformat(),
        "cordonedNode": None,
    }


def test_a_worker_that_holds_up_a_scale_down_is_named(sim):
    sim.up(spec())
    sim.busy = set(sim.names("workers"))
    sim.commit(spec(1)).apply()
    assert [(each.state, each.work) for each in health(sim).leaving] == [(Leaving.HELD, ("actor Trainer",))]


def test_looking_neither_drains_nor_writes(sim):
    sim.up(spec())
    next(sim.commit(spec(memory="2Gi")).rounds())
    writes = sim.kubernetes.writes
    assert f"{', '.join(sim.names('workers'))} are waiting for their turn" in text(sim)
    assert (sim.ray.requests, sim.kubernetes.writes) == ([], writes)


def test_no_decision_is_made_for_a_cluster_at_rest(sim, monkeypatch):
    sim.up(spec())
    monkeypatch.delattr("raysync.health.leaving.decide")
    assert (health(sim).state, health(sim).leaving) == (State.READY, ())


def test_whole_pods_are_not_listed_while_the_only_unready_one_is_leaving(sim):
    cordoned, other = cordon_one(sim)
    listed = []

    def examine_with_unready(name):
        observed = sim.kubernetes.snapshot.observe(KEY)
        pods = tuple(replace(pod, ready=pod.name != name) for pod in observed.pods)
        pod_lookups = SimpleNamespace(pods=lambda _: listed.append(name) or [], events=lambda _: [])
        assess(KEY, replace(observed, pods=pods), sim, pod_lookups, ask_ray=False)

    examine_with_unready(cordoned)
    examine_with_unready(other)
    assert listed == [other]


def test_names_from_ray_are_made_harmless(sim):
    sim.up(spec(replace_workers="when-no-jobs"))
    sim.jobs = [HOSTILE]
    sim.commit(spec(memory="2Gi", replace_workers="when-no-jobs")).round()
    assert "still text" in text(sim)
    assert [each for each in ("\x1b", "hunter2") if each in text(sim)] == []


def test_a_cordoned_worker_keeps_a_reverted_cluster_from_being_ready(sim):
    cordoned, _ = cordon_one(sim)
    sim.commit(spec()).round()
    assert (health(sim).state, health(sim, ask_ray=False).state) == (State.PROGRESSING, State.PROGRESSING)
    assert [each.pod for each in health(sim).leaving] == [cordoned]


def test_a_worker_on_a_cordoned_node_is_named_with_that_node(sim):
    sim.commit(spec(protect_work="true")).apply()  # The next run marks the pods that the operator then makes.
    sim.up(spec(protect_work="true"))
    busy = sim.names("workers")[0]
    sim.busy = {busy}
    sim.kubernetes.patch(POD, KEY._replace(name=busy), {"spec": {"nodeName": "old"}})
    sim.cordoned_nodes = {"old": "2030-01-01T00:00:00Z"}
    assert health(sim).state is State.PROGRESSING
    assert f"{busy} on the cordoned node old is held: actor Trainer" in text(sim)


def test_a_protected_head_on_a_cordoned_node_says_what_its_eviction_waits_for(sim):
    sim.commit(spec(protect_work="true")).apply()
    (head,) = sim.names(HEAD)
    sim.kubernetes.patch(POD, KEY._replace(name=head), {"spec": {"nodeName": "old"}})
    assert health(sim).leaving_head is None

    sim.jobs, sim.cordoned_nodes = ["training"], {"old": "2030-01-01T00:00:00Z"}
    assert f"the head {head} on the cordoned node old waits for the end of 1 running job (training)" in text(sim)
    sim.jobs = []
    assert "waits for sync or an apply to let it go" in text(sim)
    sim.round(continuous=True)
    (shown,) = status_json(Status(sim.now(), (health(sim),)))["clusters"]
    assert shown["leavingHead"] == {"pod": head, "cordonedNode": "old", "waitsFor": None}


def test_a_surges_extra_pod_is_no_fault(sim):
    sim.up(spec(max_surge="1", max_unavailable="0"))
    sim.busy = old = set(sim.names("workers"))
    sim.commit(spec(memory="2Gi", max_surge="1", max_unavailable="0")).apply()
    assert (len(sim.pods("workers")), health(sim).state, faults(sim)) == (3, State.PROGRESSING, [])
    assert {each.pod for each in health(sim).leaving} == old


@pytest.mark.parametrize(("holders", "words"), [("busy", "actor Trainer"), ("bundles", "a bundle")])
def test_an_actor_or_a_bundle_that_slipped_onto_a_cordoned_worker_is_a_fault(sim, holders, words):
    cordoned, _ = cordon_one(sim)
    getattr(sim.ray, holders).add(cordoned)
    (fault,) = faults(sim)
    assert (fault.code, fault.pods, fault.final) == (Code.WORK_ON_CORDONED, (cordoned,), False)
    assert words in fault.evidence[0]
    assert "never start" in fault.next_step
    assert f"{cordoned} is held, and cordoned since" in text(sim)


def test_a_long_task_on_a_cordoned_worker_is_no_fault(sim):
    cordon_one(sim)
    sim.ray.seconds += 3600
    assert (health(sim).state, faults(sim)) == (State.PROGRESSING, [])


def test_a_cordoned_worker_that_stays_for_its_objects_has_stalled_after_two_minutes(sim):
    cordoned, _ = cordon_one(sim)
    sim.ray.objects.add(cordoned)
    del sim.ray.tasks[cordoned]
    sim.ray.seconds += 120
    assert faults(sim) == []
    sim.ray.seconds += 1
    (fault,) = faults(sim)
    assert (fault.code, fault.pods, fault.final) == (Code.DRAIN_STALLED, (cordoned,), False)
    assert "1 MiB of objects" in fault.evidence[0]


def test_a_drain_has_stalled_when_no_other_worker_can_take_the_work(sim):
    cordoned, other = cordon_one(sim)
    sim.busy = {other}
    assert faults(sim) == []
    sim.ray.seconds += 121
    (fault,) = faults(sim)
    assert (fault.code, fault.pods, fault.final) == (Code.DRAIN_STALLED, (cordoned,), False)
    assert "no other worker" in fault.summary


def test_without_rays_lists_no_drain_is_called_stalled(sim):
    cordon_one(sim)
    sim.ray.seconds += 3600
    sim.answer = Answer.FAILED
    assert faults(sim) == []
    assert "whether the cordoned workers can leave" in health(sim).notes[0]


@pytest.mark.parametrize("then", [None, "not-ready", "crash", "restart"])
def test_a_worker_whose_raylet_has_left_is_no_fault_whatever_its_container_does(sim, then):
    cordoned, _ = cordon_one(sim)
    sim.commit(spec()).round()
    del sim.ray.tasks[cordoned]
    sim.ray.tick()
    sim.ray.seconds += 3600
    if then == "restart":
        sim.ray.restart(cordoned)
        sim.busy = {cordoned}
    else:
        sim.set_state(cordoned, then)
    assert (health(sim).state, health(sim).causes) == (State.PROGRESSING, ())
