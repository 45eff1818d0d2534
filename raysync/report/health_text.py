"""Health for people, in a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from raysync.health.model import (
    ApplicationHealth,
    Cause,
    ChildHealth,
    ConfigUse,
    Health,
    Holder,
    Leaving,
    LeavingWorker,
    OldConfig,
    Phase,
    Role,
    Row,
    RunHealth,
    State,
    Status,
    Timeline,
    Upgrade,
    WorkloadHealth,
    WorkloadState,
)
from raysync.plan.model import APPROVABLE
from raysync.report.app_text import app_lines
from raysync.report.lines import Line, Tone
from raysync.report.times import time_text
from raysync.spec.model import HEAD, WorkloadKind
from raysync.state.rayservice import ServeState
from raysync.text import count, duration, some

_INDENT = "    "
_TONES = {
    State.READY: Tone.GOOD,
    State.PROGRESSING: Tone.CHANGE,
    State.DEGRADED: Tone.BAD,
    State.SUSPENDED: Tone.QUIET,
    State.QUEUED: Tone.CHANGE,
}
_WORKLOAD_TONES = {
    WorkloadState.SERVING: Tone.GOOD,
    WorkloadState.RUNNING: Tone.GOOD,
    WorkloadState.SUCCEEDED: Tone.GOOD,
    WorkloadState.PROGRESSING: Tone.CHANGE,
    WorkloadState.DEGRADED: Tone.BAD,
    WorkloadState.FAILED: Tone.BAD,
    WorkloadState.UNKNOWN: Tone.BAD,
    WorkloadState.SUSPENDED: Tone.QUIET,
    WorkloadState.QUEUED: Tone.CHANGE,
}
_UPGRADES = {
    Upgrade.SECOND_CLUSTER: "upgrading: the traffic moves to the pending cluster once its applications run",
    Upgrade.INCREMENTAL: "upgrading: the traffic moves to the pending cluster in steps",
    Upgrade.ROLLING_BACK: "rolling back: the traffic returns to the active cluster",
}
_GLYPHS = {Phase.NODE: ".", Phase.PULL: "=", Phase.HEAD: "~", Phase.START: "#"}
_AXIS = 50
_MOST_IDLE_NAMES = 10
_SILENT_SECONDS = 30
_CONFIG_USES = {
    ConfigUse.VARIABLE: "variables keep their old values",
    ConfigUse.SUB_PATH: "files mounted with subPath keep their old content",
    ConfigUse.INIT: "an init container read the old files",
    ConfigUse.VOLUME: "the mounted files update by themselves, but a program may not read them again",
}


def status_lines(status: Status) -> list[Line]:
    lines = [line for app in status.apps for line in (*app_lines(app), Line())]
    lines += [line for health in status.clusters for line in (*_cluster(health), Line())]
    lines += [line for health in status.workloads for line in (*_workload(health), Line())]
    lines += [Line(text, Tone.QUIET) for text in remarks_on(status)]
    return [*lines, Line(totals(status), Tone.HEADING)]


def remarks_on(status: Status) -> Iterator[str]:
    """What is about no one cluster."""
    if status.target:
        yield f"On {status.target}"
    yield from map(lease_text, status.leases)
    yield from status.notes


def totals(status: Status) -> str:
    sentences = []
    if states := [each.state for each in status.clusters]:
        sentences.append(_tally("cluster", states, State))
    for kind in WorkloadKind:
        if of_kind := [each.state for each in status.workloads if each.kind is kind]:
            sentences.append(_tally(kind, of_kind, WorkloadState))
    return " ".join(sentences) or "No clusters that raysync manages. Check -n, -A and --app, or name a KubeRay cluster."


def _tally(noun: str, states: Sequence[str], order: Iterable[str]) -> str:
    parts = ", ".join(f"{states.count(state)} {state}" for state in order if state in states)
    return f"{count(len(states), noun)}: {parts}."


def lease_text(holder: Holder) -> str:
    if not holder.identity:
        return f"The Lease of app {holder.owner.app} is free."
    silent = f", last renewed {duration(holder.silent_seconds)} ago" if holder.silent_seconds > _SILENT_SECONDS else ""
    return f"The Lease of app {holder.owner.app} is held by {holder.identity}{silent}."


def origin(health: Health | WorkloadHealth) -> str:
    if not health.owner:
        return "not managed by raysync"
    revision = health.revision
    at = f' at {revision.commit[:7]} "{revision.subject}"' if revision and revision.commit else ""
    uncommitted = ", with uncommitted changes" if revision and revision.uncommitted else ""
    return f"app {health.owner.app}{at}{uncommitted}"


def state_text(health: Health | WorkloadHealth) -> str:
    return f"{health.state}, paused" if health.paused else str(health.state)


def consent(health: Health | WorkloadHealth) -> str:
    """What happens next to the blocked change."""
    if health.approved:
        return "It is approved, and waits for " + ("`raysync resume`." if health.paused else "sync or the next apply.")
    if health.blocked and health.blocked.code in APPROVABLE:
        name = f"{health.kind.lower()}/{health.key}" if isinstance(health, WorkloadHealth) else health.key
        return f"`raysync approve {name}` shows what is at stake, and asks."
    return ""


def group_name(name: str) -> str:
    return "head" if name == HEAD else name


def row_name(row: Row) -> str:
    return f"{group_name(row.group)} ({row.rank})" if row.rank else group_name(row.group)


def row_time(row: Row) -> str:
    return duration(row.end) + ("" if row.ready else ", not ready")


def reach(cause: Cause) -> str:
    parts = [some(list(cause.pods))] if cause.pods else []
    if cause.waiting:
        parts.append(f"{count(cause.waiting, 'worker')} waiting for it")
    return "; ".join(parts)


def leaving_texts(health: Health) -> list[str]:
    """One line for each pod, but a single one for all that have nothing to tell but their name."""
    texts, idle = [], []
    for worker in health.leaving:
        if worker.state is Leaving.WAITING and not worker.work and not worker.cordoned_node:
            idle.append(worker.pod)
        else:
            texts.append(_leaving_text(worker))
    if idle:
        waiting = "is waiting for its turn" if len(idle) == 1 else "are waiting for their turn"
        texts.append(f"{some(idle, _MOST_IDLE_NAMES)} {waiting}")
    if head := health.leaving_head:
        state = f"waits for {head.waits_for}" if head.waits_for else "may be evicted"
        texts.append(f"the head {head.pod} on the cordoned node {head.cordoned_node} {state}")
    return texts


def dashboard_texts(health: Health) -> list[str]:
    if not (dashboard := health.dashboard):
        return []
    return [
        f"dashboard and job address: {dashboard.address}",
        f"to have it at {dashboard.forwarded_address}: {dashboard.port_forward}",
    ]


def old_config_text(old: OldConfig) -> str:
    changed = "changed" if old.is_certain else "may have changed"
    started = f"{some(list(old.pods), _MOST_IDLE_NAMES)} started before the {old.kind} {old.name} {changed}"
    return f"{started} at {time_text(old.written_at)}; {_CONFIG_USES[old.use]}"


def _leaving_text(worker: LeavingWorker) -> str:
    where = f" on the cordoned node {worker.cordoned_node}" if worker.cordoned_node else ""
    state = "waiting for its turn" if worker.state is Leaving.WAITING else str(worker.state)
    if worker.cordoned_at:
        cordoned = ", and cordoned" if worker.state is Leaving.HELD else ""
        state += f"{cordoned} since {time_text(worker.cordoned_at)}"
    work = f": {some(list(worker.work))}" if worker.work else ""
    return f"{worker.pod}{where} is {state}{work}"


def workload_facts(health: WorkloadHealth) -> Iterator[str]:
    """What its state alone does not say."""
    if health.run and (text := _run_text(health.run)):
        yield text
    if service := health.service:
        if health.state is WorkloadState.DEGRADED:
            yield "it still serves requests" if service.serving else "it serves no requests"
        if service.upgrade:
            yield _UPGRADES[service.upgrade]


def _run_text(run: RunHealth) -> str:
    parts = []
    if run.job_id:
        parts.append(f"job {run.job_id}")
    if run.cluster:
        parts.append(f"on cluster {run.cluster}")
    if run.started_at:
        parts.append(f"started {time_text(run.started_at)}")
    if run.started_at and run.ended_at:
        parts.append(f"took {duration((run.ended_at - run.started_at).total_seconds())}")
    elif run.ended_at:
        parts.append(f"ended {time_text(run.ended_at)}")
    return f"run: {', '.join(parts)}" if parts else ""


def child_role(child: ChildHealth) -> str:
    if child.role is Role.RETIRED:
        return "no longer in use"
    if child.traffic_percent is None:
        return ""
    share = {0: "no traffic", 100: "all traffic"}.get(child.traffic_percent, f"{child.traffic_percent}% of the traffic")
    return f"{child.role}, {share}"


def application_text(application: ApplicationHealth) -> str:
    # The message of one that has failed is shown, at more length, as its cause.
    is_a_cause = application.status in (ServeState.DEPLOY_FAILED, ServeState.UNHEALTHY)
    message = f": {application.message}" if application.message and not is_a_cause else ""
    return f"application {application.name} is {application.status}{message}"


def _workload(health: WorkloadHealth) -> Iterator[Line]:
    yield Line(f"{health.title}  {state_text(health)}  {origin(health)}", _WORKLOAD_TONES[health.state])
    yield from (Line(_INDENT + text) for text in workload_facts(health))
    yield from _blocked(health)
    for edit in health.service.not_live if health.service else ():
        yield Line(f"{_INDENT}not live: {edit.cause}", Tone.CHANGE)
        if edit.remedy:
            yield Line(f"{_INDENT * 2}next: {edit.remedy}")
    yield from _causes(health.causes)
    yield from (Line(_INDENT + note, Tone.QUIET) for note in health.notes)
    for child in health.clusters:
        yield from (Line(_INDENT + line.text if line.text else "", line.tone) for line in _child(child))


def _child(child: ChildHealth) -> Iterator[Line]:
    state, tone = (f"  {child.health.state}", _TONES[child.health.state]) if child.health else ("", Tone.QUIET)
    role = f"  ({child_role(child)})" if child_role(child) else ""
    yield Line(f"cluster {child.name}{state}{role}", tone)
    yield from (Line(_INDENT + application_text(each)) for each in child.applications)
    if child.health:
        yield from _cluster_details(child.health)


def _cluster(health: Health) -> Iterator[Line]:
    yield Line(f"{health.key}  {state_text(health)}  ({health.driver})  {origin(health)}", _TONES[health.state])
    yield from _cluster_details(health)


def _cluster_details(health: Health) -> Iterator[Line]:
    width = max((len(group_name(group.name)) for group in health.groups), default=0) + 2
    for group in health.groups:
        outdated = f", {group.outdated} outdated" if group.outdated else ""
        yield Line(f"{_INDENT}{group_name(group.name):<{width}} {group.ready} of {group.wanted} ready{outdated}")
    yield from _blocked(health)
    yield from (Line(f"{_INDENT}leaving: {text}", Tone.CHANGE) for text in leaving_texts(health))
    yield from (Line(f"{_INDENT}config: {old_config_text(each)}", Tone.CHANGE) for each in health.old_configs)
    yield from _causes(health.causes)
    yield from (Line(f"{_INDENT}{note}", Tone.QUIET) for note in health.notes)
    yield from (Line(f"{_INDENT}{text}", Tone.QUIET) for text in dashboard_texts(health))
    if health.timeline:
        yield from _timeline(health.timeline)


def _blocked(health: Health | WorkloadHealth) -> Iterator[Line]:
    if health.blocked:
        yield Line(f"{_INDENT}blocked change: {health.blocked.summary}", Tone.CHANGE)
        yield from (Line(f"{_INDENT * 2}{change}") for change in health.blocked.changes[:5])
        if step := consent(health):
            yield Line(f"{_INDENT * 2}next: {step}")


def _causes(causes: Iterable[Cause]) -> Iterator[Line]:
    for cause in causes:
        yield Line(
            f"{_INDENT}{'cause' if cause.is_fault else 'now'}: {cause.headline}",
            Tone.BAD if cause.is_fault else Tone.PLAIN,
        )
        if reach(cause):
            yield Line(f"{_INDENT * 2}pods: {reach(cause)}", Tone.QUIET)
        yield from (Line(f"{_INDENT * 2}| {line}", Tone.QUIET) for line in cause.evidence)
        if cause.next_step:
            yield Line(f"{_INDENT * 2}next: {cause.next_step}")


def _timeline(timeline: Timeline) -> Iterator[Line]:
    width = max(len(row_name(row)) for row in timeline.rows) + 2
    yield Line()
    yield Line(f"{_INDENT}{'':<{width}} 0{duration(timeline.length):>{_AXIS - 1}}", Tone.QUIET)
    for row in timeline.rows:
        moments = ((column + 0.5) * timeline.length / _AXIS for column in range(_AXIS))
        bar = "".join(next((_GLYPHS[s.phase] for s in row.spans if s.start <= at < s.end), " ") for at in moments)
        yield Line(f"{_INDENT}{row_name(row):<{width}}|{bar}| {row_time(row)}")
    yield Line(_INDENT + "   ".join(f"{glyph} {phase}" for phase, glyph in _GLYPHS.items()), Tone.QUIET)
    yield Line(f"{_INDENT}Critical path: {timeline.critical_path}.", Tone.HEADING)
    yield from (Line(_INDENT + note, Tone.QUIET) for note in timeline.notes)
