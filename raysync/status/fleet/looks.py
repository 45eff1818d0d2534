"""Decides which member is looked at next, at a rate that neither viewers nor the size of the fleet can raise.

A *visit* is a whole look at a member whose page is open. A *diagnosis* leaves Ray out, and is for any that is unwell.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from raysync.backoff import Backoff
from raysync.engine.answer_cache import AnswerCache
from raysync.engine.informers import Informers
from raysync.engine.queue import WorkQueue
from raysync.health.findings import RayFindings
from raysync.health.fleet import Ref
from raysync.kube.client import Client
from raysync.problems import Failure, Problem
from raysync.status.fleet.denials import denial
from raysync.status.fleet.examiner import Findings
from raysync.status.fleet.look import Look, LookMemory
from raysync.status.fleet.pace import Pace
from raysync.values import replace

log = logging.getLogger(__name__)

# Between the beginnings of any two visits. Each member also has a `Pace` of its own.
_VISIT_SECONDS = 1.0
_VISITS_AT_ONCE = 8
# A page counts as open for this long after it was last fetched. What Ray said is kept for a while longer.
_OPEN_SECONDS = 5.0
_KEPT_SECONDS = 30.0
# Between two diagnoses there is a rest of so many times as long as the first took, and at least of these seconds.
_REST, _SHORTEST_REST = 4, 0.25
_SAME_MEMBER_SECONDS = 1.0
_WHILE_UNCHANGED = Backoff(first=3.0, longest=30.0, jitter=0.2)
# Looks share their lists of Events, nodes and quotas for this long.
_SHARED_SECONDS = 2.0
_SAME_ANSWER = timedelta(seconds=10)
_NOTHING = Findings()


class Looks:
    def __init__(self, client: Client, informers: Informers, found: Callable[[Ref], None]) -> None:
        """`found` is called when a member's findings have changed."""
        self._client, self._informers, self._found = client, informers, found
        self._answers, self._answers_since, self._memory = AnswerCache(), 0.0, LookMemory()
        self._findings: dict[Ref, Findings] = {}
        self._viewed_at: dict[Ref, float] = {}
        self._paces: dict[Ref, Pace] = {}
        self._visiting: set[Ref] = set()
        # For each member that is unwell, how many diagnoses it has had since it last changed.
        self._unwell: dict[Ref, int] = {}
        self._has_failed: set[Ref] = set()
        self._diagnosed_at: dict[Ref, float] = {}
        self._denied: set[tuple[str, str]] = set()
        self._queue: WorkQueue[Ref] = WorkQueue(self._diagnose, 1)
        self._lock = threading.Lock()
        self._opened, self._closed = threading.Event(), threading.Event()

    def start(self) -> None:
        self._queue.start(1, "fleet-diagnosis")
        threading.Thread(target=self._visit_in_turn, daemon=True, name="fleet-visits").start()

    def close(self) -> None:
        self._closed.set()
        self._opened.set()
        self._queue.close()

    def findings(self, ref: Ref) -> Findings:
        return self._findings.get(ref, _NOTHING)

    def denials(self) -> list[Problem]:
        return [denial(*each) for each in sorted(self._denied.copy())]

    def viewed(self) -> set[Ref]:
        with self._lock:
            return set(self._viewed_at)

    def note_viewed(self, ref: Ref) -> None:
        with self._lock:
            self._viewed_at[ref] = time.monotonic()
            self._paces.setdefault(ref, Pace())
        self._opened.set()

    def note_unwell(self, ref: Ref, *, is_failing: bool) -> None:
        """One that has begun to fail is diagnosed before those that are merely starting."""
        with self._lock:
            if ref not in self._unwell:
                self._unwell[ref] = 0
                self._queue.add(ref)
            if is_failing and ref not in self._has_failed:
                self._has_failed.add(ref)
                self._queue.add_urgent(ref)

    def note_changed(self, ref: Ref) -> None:
        with self._lock:
            if ref in self._paces:
                self._paces[ref].has_changed = True
            if self._unwell.get(ref):
                self._unwell[ref] = 0
                self._queue.add(ref, max(0.0, self._diagnosed_at[ref] + _SAME_MEMBER_SECONDS - time.monotonic()))

    def note_well(self, ref: Ref) -> None:
        with self._lock:
            self._unwell.pop(ref, None)
            self._has_failed.discard(ref)
            self._diagnosed_at.pop(ref, None)
            if ref not in self._viewed_at:
                self._findings.pop(ref, None)

    def forget(self, ref: Ref) -> None:
        with self._lock:
            self._viewed_at.pop(ref, None)
            self._paces.pop(ref, None)
        self.note_well(ref)

    def _diagnose(self, ref: Ref, _urgent: bool) -> None:
        started = time.monotonic()
        with self._lock:
            if ref not in self._unwell:
                return
            self._unwell[ref] += 1
            self._diagnosed_at[ref] = started
            self._queue.add(ref, _WHILE_UNCHANGED.pause(self._unwell[ref]))
            is_viewed = ref in self._viewed_at
        with _surviving_failure(ref):
            self._keep(ref, self._look().at_kubernetes(ref, timeline=is_viewed))
        self._closed.wait(max(_SHORTEST_REST, _REST * (time.monotonic() - started)))

    def _visit_in_turn(self) -> None:
        while not self._closed.is_set():
            self._opened.clear()
            self._drop_closed_pages()
            if ref := self._next_visit():
                threading.Thread(target=self._visit, args=(ref,), daemon=True, name="fleet-visit").start()
                self._closed.wait(_VISIT_SECONDS)
            else:
                self._opened.wait(_VISIT_SECONDS)

    def _next_visit(self) -> Ref | None:
        """The one that has waited longest, so a page that was just opened comes first."""
        now = time.monotonic()
        with self._lock:
            opened = [ref for ref, at in self._viewed_at.items() if now - at < _OPEN_SECONDS]
            due = [ref for ref in opened if ref not in self._visiting and self._paces[ref].due_at <= now]
            if not due or len(self._visiting) >= _VISITS_AT_ONCE:
                return None
            ref = min(due, key=lambda each: self._paces[each].due_at)
            self._visiting.add(ref)
            return ref

    def _drop_closed_pages(self) -> None:
        with self._lock:
            closed = [ref for ref, at in self._viewed_at.items() if time.monotonic() - at > _KEPT_SECONDS]
            for ref in closed:
                del self._viewed_at[ref]
                del self._paces[ref]
                if ref in self._findings:
                    self._findings[ref] = replace(self._findings[ref], rays={})
        for ref in closed:
            self._found(ref)

    def _visit(self, ref: Ref) -> None:
        began = time.monotonic()
        with self._lock:
            pace = self._paces.get(ref, Pace())
            draws_timeline = pace.begin(began)
        with _surviving_failure(ref):
            look = self._look()
            found = look.at_kubernetes(ref, timeline=draws_timeline)
            # Between changes, diagnoses keep up what is known of a member that is unwell.
            if draws_timeline:
                self._keep(ref, found)
                pace.timeline_at = began
            earlier = self.findings(ref).rays
            rays = look.at_ray(earlier)
            self._update(ref, rays={key: _unless_repeated(each, earlier.get(key)) for key, each in rays.items()})
        with self._lock:
            pace.end(began, time.monotonic())
            self._visiting.discard(ref)

    def _look(self) -> Look:
        with self._lock:
            if time.monotonic() - self._answers_since > _SHARED_SECONDS:
                self._answers, self._answers_since = AnswerCache(), time.monotonic()
            return Look(self._client, self._informers, self._answers, self._memory, self._note_access)

    def _keep(self, ref: Ref, found: Findings) -> None:
        self._update(ref, clusters=found.clusters, workload=found.workload)

    def _update(self, ref: Ref, **parts: Any) -> None:
        with self._lock:
            before = self.findings(ref)
            after = replace(before, **parts)
            if after == before or (ref not in self._unwell and ref not in self._viewed_at):
                return
            self._findings[ref] = after
        self._found(ref)

    def _note_access(self, resource: str, namespace: str, is_refused: bool) -> None:
        if is_refused:
            self._denied.add((resource, namespace))
        else:
            self._denied.discard((resource, namespace))


def _unless_repeated(new: RayFindings, old: RayFindings | None) -> RayFindings:
    """The same answer keeps its time for a while, so that no page has to be made again for it."""
    is_repeated = old and new.seen_at - old.seen_at < _SAME_ANSWER and replace(new, seen_at=old.seen_at) == old
    return old if old and is_repeated else new


@contextmanager
def _surviving_failure(ref: Ref) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        log.debug("could not look at %s: %s", ref.full_name, failure)
    except Exception:
        log.exception("unexpected error")
