"""What the commands that leave a request print."""

from collections.abc import Callable
from functools import partial

from raysync.cli import console, signals
from raysync.cli.plan_output import show_plan
from raysync.cli.progress import Progress
from raysync.operations.apply import ApplyCallbacks
from raysync.operations.carrying_out import LeftTo
from raysync.operations.cluster_request import RequestResult
from raysync.plan.model import Plan
from raysync.report.lines import Line, Tone


def terminal_callbacks(confirm: Callable[[Plan], bool] | None = None) -> ApplyCallbacks:
    signals.interrupt_on_sigterm()
    return ApplyCallbacks(console.say, partial(show_plan, output="text"), confirm, Progress())


def report_request(done: RequestResult) -> int:
    """Returns the exit code."""
    if isinstance(done.outcome, LeftTo):
        console.show([Line(f"Sync carries it out. Follow it with: raysync status {done.named.key}")])
        return 0
    console.report(done.outcome.errors())
    if not done.outcome.succeeded:
        console.show([Line("Not complete. The request stands: sync or the next apply goes on with it.", Tone.BAD)])
        return 1
    console.show([Line("Done.", Tone.GOOD)])
    return 0
