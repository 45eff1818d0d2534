"""Tells on stderr what an apply does, and what it is waiting for."""

import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from raysync.cli import console
from raysync.engine.desired import WorkKey
from raysync.engine.events import Event, RoundFinished
from raysync.health.model import Cause
from raysync.plan.model import ClusterPlan, WorkloadPlan
from raysync.plan.steps import Step
from raysync.report.progress import describe_steps, workload_state
from raysync.status.monitor import title_of
from raysync.text import one_line

if TYPE_CHECKING:
    from rich.console import Console
    from rich.status import Status

_QUIET_SECONDS = 5.0


class Progress:
    """A terminal gets a line that is rewritten. A log gets one only now and then."""

    def __init__(self) -> None:
        self._said: dict[str, tuple[str, float]] = {}
        self._awaited: dict[str, str] = {}
        self._status: Status | None = None
        self._open = True
        self._lock = threading.Lock()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._open = False
            if self._status:
                self._status.stop()

    def hear(self, event: Event) -> None:
        match event:
            case RoundFinished(plan=ClusterPlan() as plan):
                state = "; ".join(each.cause for each in plan.pending.values()) or plan.readiness
                self._round(str(plan.key), event.done, state if plan.groups else None, ready=plan.ready)
            case RoundFinished(plan=WorkloadPlan() as plan):
                # Blocks and failures are told once, with the result.
                is_over = not plan.pending and bool(plan.blocks or plan.failure)
                self._round(plan.title, event.done, None if is_over else workload_state(plan), ready=plan.ready)

    def _round(self, name: str, done: Sequence[Step], state: str | None, *, ready: bool) -> None:
        with self._lock:
            if not self._open:
                return
            if phrases := describe_steps(done):
                console.say(f"{name}: {'; '.join(phrases)}")
            elif state:
                self._state(name, state, ready=ready)

    def found(self, key: WorkKey, cause: Cause) -> None:
        # A final cause is told in full with the result.
        text = cause.headline if cause.final or not cause.is_fault else cause.as_problem()
        with self._lock:
            if self._open:
                console.say(f"{title_of(key)}: {text}")

    def _state(self, name: str, text: str, *, ready: bool) -> None:
        self._awaited.pop(name, None)
        if rich := console.terminal(sys.stderr):
            if not ready:
                self._awaited[name] = text
            self._spin(rich)
        last, when = self._said.get(name, ("", -_QUIET_SECONDS))
        if text != last and (ready or (not rich and time.monotonic() - when >= _QUIET_SECONDS)):
            self._said[name] = (text, time.monotonic())
            console.say(f"{name}: {text}")

    def _spin(self, rich: "Console") -> None:
        """Shows the latest news of a cluster that is still waited for."""
        from rich.text import Text

        if self._awaited:
            key, text = next(reversed(self._awaited.items()))
            self._status = self._status or rich.status("")
            self._status.update(Text(one_line(f"{key}: {text}")))
            self._status.start()
        elif self._status:
            self._status.stop()
