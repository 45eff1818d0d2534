"""Looks at a worker's raylet, and asks Ray to drain it, through pods/exec.

An accepted drain does not prove that the node has left: Ray also accepts one for a node that it does not know. Only a
later look that finds no raylet does.
"""

from collections import defaultdict
from collections.abc import Sequence

from raysync.kube.client import Client, Guard
from raysync.kube.exec import ExecFailed, ExecResult, ExecUnavailable, exec_in_pod
from raysync.masking import mask_outside_text
from raysync.ray.raylet_scripts import DRAIN, LOOK
from raysync.spec.model import Key
from raysync.state.drain import DrainAnswer, DrainKind, DrainReply, Raylet, RayletState
from raysync.state.pod import Pod
from raysync.text import one_line

_LOOK_SECONDS = 8.0
# `ray drain-node` takes 1 to 4 s, most of it to import Ray, and longer on a worker whose CPUs are busy.
_COMMAND_SECONDS = 30
_EXIT_SECONDS = 5
# Linux reports times in /proc in this unit, whatever the kernel's own tick is.
_TICKS_PER_SECOND = 100
_REASONS = {DrainKind.IF_IDLE: "DRAIN_NODE_REASON_IDLE_TERMINATION", DrainKind.CORDON: "DRAIN_NODE_REASON_PREEMPTION"}
# Exit codes of a shell, and of `timeout`.
_CANNOT_RUN, _TIMED_OUT = ("126", "127"), "124"
_NO_DRAIN_COMMAND = "its Ray has no `ray drain-node`, which Ray 2.34 and later have"

# What a script said: the values of each line, by the line's first word.
_Report = dict[str, list[str]]


def look_at_raylet(client: Client, pod: Pod) -> Raylet:
    try:
        report, result = _run(client, pod, (LOOK, "raysync-look"), _LOOK_SECONDS)
    except ExecUnavailable as error:
        return Raylet(RayletState.UNREACHABLE, reason=error.reason)
    except ExecFailed as error:
        return Raylet(RayletState.FAILED, reason=error.reason)
    try:
        [times] = report["run"]
        started, now = map(int, times.split())
    except ValueError:
        return Raylet(RayletState.FAILED, reason=f"the look inside the pod failed: {_last_words(result)}")
    run_id, run_seconds = str(started), (now - started) / _TICKS_PER_SECOND
    # While a raylet starts a worker, there is a second process with its command line.
    match sorted(set(report["raylet"])):
        case []:
            return Raylet(RayletState.ABSENT, "", run_id, run_seconds)
        case [""]:
            return Raylet(RayletState.UNREACHABLE, reason="its raylet has no --node_id, which Ray 2.34 and later have")
        case [node_id]:
            return Raylet(RayletState.RUNNING, node_id, run_id, run_seconds)
        case several:
            return Raylet(RayletState.UNREACHABLE, reason=f"its Ray container runs {len(several)} raylets, not one")


def drain_raylet(client: Client, pod: Pod, node_id: str, kind: DrainKind, guard: Guard) -> DrainReply:
    """Raises LeaseLost, and has then sent nothing."""
    exit_seconds = _EXIT_SECONDS if kind is DrainKind.IF_IDLE else 0
    words = (DRAIN, "raysync-drain", node_id, _REASONS[kind], str(_COMMAND_SECONDS), str(10 * exit_seconds))
    try:
        report, result = _run(client, pod, words, _LOOK_SECONDS + _COMMAND_SECONDS + exit_seconds, guard)
    except ExecUnavailable as error:
        return DrainReply(DrainAnswer.UNREACHABLE, error.reason)
    except ExecFailed as error:
        return DrainReply(DrainAnswer.FAILED, error.reason)
    if report["other-node"]:
        return DrainReply(DrainAnswer.FAILED, "the pod no longer runs that Ray node")
    if report["driver"]:
        return DrainReply(DrainAnswer.REFUSED, f"a driver runs in it, as process {one_line(report['driver'][0], 10)}")
    return _reply_of_ray("".join(report["exit"]), result)


def _reply_of_ray(code: str, result: ExecResult) -> DrainReply:
    if code == "0":
        return DrainReply(DrainAnswer.ACCEPTED)
    if "request is not accepted" in result.stderr:
        return DrainReply(DrainAnswer.REFUSED, _last_words(result).removeprefix("Error: "))
    if "No such command" in result.stderr:
        return DrainReply(DrainAnswer.UNREACHABLE, _NO_DRAIN_COMMAND)
    if code in _CANNOT_RUN:
        return DrainReply(DrainAnswer.UNREACHABLE, f"`ray` cannot be run in its Ray container: {_last_words(result)}")
    if code == _TIMED_OUT:
        return DrainReply(DrainAnswer.FAILED, f"`ray drain-node` got no answer from the head in {_COMMAND_SECONDS} s")
    return DrainReply(DrainAnswer.FAILED, f"`ray drain-node` failed: {_last_words(result)}")


def _run(
    client: Client, pod: Pod, words: Sequence[str], seconds: float, guard: Guard | None = None
) -> tuple[_Report, ExecResult]:
    """`words` are a script, the name that it runs under, and its arguments."""
    key = Key(pod.cluster.namespace, pod.name)
    result = exec_in_pod(client, key, pod.ray_container, ("/bin/sh", "-c", *words), timeout=seconds, guard=guard)
    report: _Report = defaultdict(list)
    for line in result.stdout.splitlines():
        if line.startswith("raysync: "):
            word, _, values = line.removeprefix("raysync: ").partition(" ")
            report[word].append(values)
    # Some runtimes report a missing program as its exit code.
    if not report and str(result.code) in _CANNOT_RUN:
        raise ExecUnavailable(f"/bin/sh cannot be run in its Ray container: {_last_words(result)}")
    if "drain-node" in report["lacks"]:
        raise ExecUnavailable(_NO_DRAIN_COMMAND)
    if report["lacks"]:
        raise ExecUnavailable(f"its Ray container has no `{report['lacks'][0]}`")
    return report, result


def _last_words(result: ExecResult) -> str:
    lines = mask_outside_text(result.stderr).strip().splitlines()
    return one_line(lines[-1], 200) if lines else f"exit code {result.code}"
