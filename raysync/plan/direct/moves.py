"""Turns a Decision into creates and deletes of pods and Services."""

from collections.abc import Iterator
from itertools import count, islice

from raysync import render
from raysync.plan.decision import Decision, Moves, await_old_head
from raysync.plan.direct.gang import current_gang, head_comes_first, plan_pod_group
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.rolling import Roll
from raysync.plan.services import plan_service
from raysync.plan.situation import Situation
from raysync.plan.steps import Stage, Step, create, delete, delete_pod, key_of, relabel
from raysync.plan.world import Forbidden
from raysync.problems import Problem, warning
from raysync.render.gang import Gang, enlisted
from raysync.spec.model import Cluster, Key, Template
from raysync.state import labels
from raysync.state.kinds import POD, POD_GROUP, SECRET, SERVICE, Kind
from raysync.state.snapshot import Object


def moves_for(situation: Situation, decision: Decision) -> Moves:
    moves = Moves()
    for pod in situation.pods:
        if pod.owner != situation.options.owner and not pod.terminating:
            key = Key(situation.key.namespace, pod.name)
            moves.steps.append(relabel(POD, key, pod.uid, situation.options.owner.labels, Stage.PREPARE))
    gang = current_gang(situation, decision)
    if not decision.frozen:
        plan_pod_group(situation, decision, gang, moves)
        _token(situation, decision.cluster, moves)
        _services(situation, decision, moves)
    _head(situation, decision, gang, moves)
    # New workers would join the old head for as long as that runs.
    may_create = not any(pod.uid in decision.verdict.doomed for pod in situation.heads)
    may_create = may_create and not head_comes_first(situation, decision, gang)
    for roll in decision.rolls:
        moves.steps += [delete_pod(pod, Stage.REMOVE, roll.goal.name) for pod in roll.remove]
        if may_create and (roll.add or roll.heal or roll.incomplete):
            _workers(situation, roll, gang, moves)
    return moves


def removal(situation: Situation) -> list[Step]:
    """Workers go before the head, so that a run that dies in between can still ask Ray."""
    steps = [
        delete_pod(pod, Stage.TEARDOWN if pod.is_head else Stage.REMOVE)
        for pod in situation.pods
        if not pod.terminating
    ]
    return steps + [delete(kind, each, Stage.TIDY) for kind, each in belongings(situation)]


def belongings(situation: Situation) -> Iterator[tuple[Kind, Object]]:
    """The Services, token and PodGroup that were made for this cluster. Companions are not among them."""
    for kind, each in situation.live.objects:
        if kind in (SERVICE, SECRET, POD_GROUP) and each.owner == situation.options.owner and not each.is_companion:
            yield kind, each


def _head(situation: Situation, decision: Decision, gang: Gang | None, moves: Moves) -> None:
    wanted = decision.cluster.head
    if decision.remove_head:
        moves.steps.append(delete_pod(decision.remove_head, Stage.HEAD if wanted.replicas else Stage.TEARDOWN))
    if not wanted.replicas or (situation.head and not decision.remove_head):
        return
    if not situation.heads:
        [pod] = enlisted([render.head_pod(situation.identity, wanted.template)], gang)
        moves.steps.append(create(POD, pod, Stage.HEAD))
        return
    await_old_head(situation, moves)


def _workers(situation: Situation, roll: Roll, gang: Gang | None, moves: Moves) -> None:
    goal, identity = roll.goal, situation.identity
    going = {pod.uid for pod in roll.remove}
    # A pod of another hash has another name, so its successor can take its ordinal at once.
    used = {pod.index for pod in situation.workers.get(goal.name, ()) if not pod.terminating and pod.uid not in going}
    taken = {pod.name for pod in situation.live.pods} | set(goal.named)

    def free_ordinals(template: Template) -> Iterator[int]:
        for ordinal in count():
            names = (render.worker_name(template, ordinal, host) for host in range(template.hosts))
            if ordinal not in used and taken.isdisjoint(names):
                used.add(ordinal)
                yield ordinal

    pods = []
    # A refusal stops the lane, and it is the target's pods that may be refused.
    for template, number in ((goal.good, roll.heal), (goal.target, roll.add)):
        if template and number:
            pods += render.worker_pods(identity, template, islice(free_ordinals(template), number))
    for replica in roll.incomplete:
        hosts = render.worker_pods(identity, goal.templates[replica.hash], [replica.index])
        for pod in (hosts[host] for host in replica.missing_hosts):
            if (name := pod["metadata"]["name"]) in taken:
                moves.pending[goal.name] = Problem(f"group {goal.name} waits for {name} to terminate")
            else:
                pods.append(pod)
    moves.steps += [create(POD, pod, Stage.WORKERS, goal.name) for pod in enlisted(pods, gang)]


def _services(situation: Situation, decision: Decision, moves: Moves) -> None:
    cluster = decision.cluster
    chosen = "clusterIP" in cluster.manifest["spec"]["headGroupSpec"].get("headService", {}).get("spec", {})
    wanted = {service["metadata"]["name"]: service for service in render.services(situation.identity, cluster)}
    for name, service in wanted.items():
        plan_service(service, situation.live.find(SERVICE, name), moves, fixed_address=chosen)
    for kind, each in belongings(situation):
        if kind == SERVICE and each.name not in wanted and not each.terminating:
            moves.objects.append(ObjectEffect(Action.DELETE, kind.name, key_of(each.body)))
            # Outdated workers still reach the head by the old name.
            if not any(roll.pending for roll in decision.rolls):
                moves.steps.append(delete(kind, each, Stage.TIDY))


def _token(situation: Situation, cluster: Cluster, moves: Moves) -> None:
    if not render.token_secret(situation.identity, cluster, ""):
        return
    key = Key(cluster.key.namespace, cluster.token_secret)
    try:
        found = situation.live.find(SECRET, key.name) or situation.world.get(SECRET, key)
    except Forbidden:
        return
    owner = situation.options.owner
    if found:
        if (
            situation.options.adopt
            and found.owner != owner
            and found.labels.get(labels.RAY_CLUSTER) == cluster.key.name
        ):
            moves.steps.append(relabel(SECRET, key, found.uid, owner.labels, Stage.PREPARE))
        return
    secret = render.token_secret(situation.identity, cluster, situation.world.new_token())
    assert secret
    moves.steps.append(create(SECRET, secret, Stage.PREPARE))
    moves.objects.append(ObjectEffect(Action.CREATE, SECRET.name, key))
    if situation.head and situation.head.hash == cluster.head.template.hash:
        cause = f"the token in Secret {key.name} was lost, and new workers cannot join the running head with a new one"
        moves.warnings.append(warning(cause, "Copy RAY_AUTH_TOKEN from the head into the Secret."))
