"""Tells on stderr what an apply does, and what it is waiting for."""

import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from raysync.cli import console
from raysync.engine.events import Event, RoundFinished
from raysync.health.model import Cause
from raysync.plan.model import ClusterPlan
from raysync.plan.steps import Step
from raysync.report.progress import describe_steps
from raysync.spec.model import Key
from raysync.text import one_line

if TYPE_CHECKING:
    from rich.console import Console
    from rich.status import Status

_QUIET_SECONDS = 5.0


class Progress:
    """A terminal gets a line that is rewritten. A log gets one only now and then."""

    def __init__(self) -> None:
        self._said: dict[Key, tuple[str, float]] = {}
        self._awaited: dict[Key, str] = {}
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
        if isinstance(event, RoundFinished) and isinstance(event.plan, ClusterPlan):
            self._round(event.plan, event.done)

    def _round(self, plan: ClusterPlan, done: Sequence[Step]) -> None:
        with self._lock:
            if not self._open:
                return
            if phrases := describe_steps(done):
                console.say(f"{plan.key}: {'; '.join(phrases)}")
            elif plan.groups:
                self._state(plan, "; ".join(each.cause for each in plan.pending.values()) or plan.readiness)

    def found(self, key: Key, cause: Cause) -> None:
        with self._lock:
            if self._open:
                console.say(f"{key}: {cause.headline if cause.final or not cause.is_fault else cause.as_problem()}")

    def _state(self, plan: ClusterPlan, text: str) -> None:
        self._awaited.pop(plan.key, None)
        if rich := console.terminal(sys.stderr):
            if not plan.ready:
                self._awaited[plan.key] = text
            self._spin(rich)
        last, when = self._said.get(plan.key, ("", -_QUIET_SECONDS))
        if text != last and (plan.ready or (not rich and time.monotonic() - when >= _QUIET_SECONDS)):
            self._said[plan.key] = (text, time.monotonic())
            console.say(f"{plan.key}: {text}")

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
