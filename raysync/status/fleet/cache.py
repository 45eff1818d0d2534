"""The fleet as it is now, kept in memory by watches. Reading it makes no request, however many do."""

import logging
import threading
import time

from raysync.engine.informers import Change
from raysync.health.fleet import Detail, Fleet, Member, Ref
from raysync.health.model import State
from raysync.health.pod_map import stakes_of
from raysync.kube.client import Client
from raysync.state.history import concerns
from raysync.state.kinds import RAYCLUSTER
from raysync.status.fleet.apps import Apps
from raysync.status.fleet.examiner import Examiner, clusters_of
from raysync.status.fleet.feeds import Feeds
from raysync.status.fleet.looks import Looks
from raysync.status.fleet.members import Membership, is_unwell
from raysync.status.fleet.scope import Scope
from raysync.values import replace

log = logging.getLogger(__name__)

# Changes are gathered for this long, and then examined for at most as long before the result is published.
_TICK_SECONDS = 0.1
_BUSY_PAUSE_SECONDS = 0.02
# Time alone ends a pause or an override, and makes a wait a fault.
_RECHECK_SECONDS = 5.0


class FleetCache:
    """It leaves the client open. Closing that ends the watches at once."""

    def __init__(self, client: Client, namespaces: tuple[str, ...], state_namespace: str, app: str | None) -> None:
        self._client = client
        scope = Scope(tuple(namespaces), state_namespace, app)
        self._widened, self._closed = threading.Event(), threading.Event()
        self._feeds = Feeds(client, scope, self._note_change, self._widened.set)
        self._looks = Looks(client, self._feeds.informers, self._note)
        self._apps = Apps(self._feeds, scope)
        self._membership = Membership(client, scope, self._feeds, self._apps)
        self._fleet = Fleet(client.target, scope.namespaces, is_loading=True)
        self._version = 0
        self._members: dict[Ref, Member] = {}
        # Each with the very member and histories that it was made from.
        self._details: dict[Ref, tuple[Member, object, Detail]] = {}
        # An ordered set.
        self._changed: dict[Ref, None] = {}
        self._recheck_at: dict[Ref, float] = {}
        # It is loading until these have been examined.
        self._unexamined: set[Ref] = set()
        self._has_loaded = self._is_behind = False
        self._lock = threading.Lock()

    def start(self) -> None:
        self._feeds.start()
        self._looks.start()
        threading.Thread(target=self._run, daemon=True, name="fleet").start()

    def close(self) -> None:
        self._closed.set()
        self._feeds.close()
        self._looks.close()

    def version(self) -> int:
        return self._version

    def fleet(self) -> Fleet:
        return self._fleet

    def detail(self, ref: Ref) -> Detail | None:
        member, histories = self._members.get(ref), self._fleet.histories
        if not member:
            return None
        known = self._details.get(ref)
        if not known or known[0] is not member or known[1] != histories:
            known = self._details[ref] = member, histories, self._detail_of(member)
        return known[2]

    def note_viewed(self, ref: Ref) -> None:
        if ref in self._members:
            self._looks.note_viewed(ref)

    def _detail_of(self, member: Member) -> Detail:
        ref, informers = member.ref, self._feeds.informers
        examiner = Examiner(self._client, informers, self._looks.findings(ref))
        maps = tuple(map(examiner.map_of, clusters_of(informers, ref))) if self._membership.exists(member) else ()
        entries = next((each.entries for each in self._fleet.histories if each.owner == member.health.owner), ())
        history = tuple(each for each in entries if concerns(each, ref.full_name))
        return Detail(member, maps, stakes_of(member.health.blocked, maps), history)

    def _note_change(self, change: Change) -> None:
        if change.cluster:
            self._note_in_kubernetes(Ref(RAYCLUSTER.name, change.cluster))
        if change.workload:
            self._note_in_kubernetes(Ref(change.workload[0].value, change.workload[1]))

    def _note_in_kubernetes(self, ref: Ref) -> None:
        self._note(ref)
        self._looks.note_changed(ref)

    def _note(self, *refs: Ref) -> None:
        with self._lock:
            self._changed.update(dict.fromkeys(refs))

    def _run(self) -> None:
        while not self._closed.wait(_BUSY_PAUSE_SECONDS if self._is_behind else _TICK_SECONDS):
            try:
                self._tick()
            except Exception:
                log.exception("unexpected error")
                self._closed.wait(_RECHECK_SECONDS)

    def _tick(self) -> None:
        was_complete, has_begun = self._feeds.is_complete, self._feeds.has_begun
        if has_begun and self._widened.is_set():
            self._widened.clear()
            self._unexamined = self._membership.candidates()
            self._note(*self._unexamined)
        if not has_begun:
            with self._lock:
                self._changed.clear()  # All are examined when the first lists are in.
            self._publish(has_news=False)
            return
        self._note(*self._apps.refresh())
        has_news = self._examine_due()
        for owner in self._apps.at_home():
            self._feeds.need(None, owner)
        is_caught_up = was_complete and self._feeds.is_complete and not self._widened.is_set()
        self._has_loaded = self._has_loaded or (is_caught_up and not self._unexamined)
        self._publish(has_news)

    def _examine_due(self) -> bool:
        """Those whose pages are open come first, and those that have not changed come last."""
        started, has_news, self._is_behind = time.monotonic(), False, False
        with self._lock:
            changed = [*(self._looks.viewed() & self._changed.keys()), *self._changed]
        # While nothing is heard, time would turn every wait into a fault.
        due = [] if self._fleet.stale_since else [ref for ref, at in self._recheck_at.items() if at <= started]
        for ref in dict.fromkeys([*changed, *due]):
            with self._lock:
                has_changed = ref in self._changed
                self._changed.pop(ref, None)
            try:
                has_news |= self._examine(ref, has_changed)
            except Exception:
                log.exception("could not examine %s", ref.full_name)
            if time.monotonic() - started > _TICK_SECONDS:
                self._is_behind = has_changed
                break
        return has_news

    def _examine(self, ref: Ref, has_changed: bool) -> bool:
        """Whether its page may differ from before."""
        self._recheck_at.pop(ref, None)
        self._unexamined.discard(ref)
        before, member = self._members.get(ref), self._membership.examine(ref, self._looks.findings(ref))
        if not member:
            self._members.pop(ref, None)
            self._details.pop(ref, None)
            self._looks.forget(ref)
            if self._membership.is_overdue_soon(ref):
                self._recheck_at[ref] = time.monotonic() + _RECHECK_SECONDS
            return before is not None
        health = member.health
        if is_unwell(health) and self._membership.exists(member):
            self._looks.note_unwell(ref, is_failing=health.state == State.DEGRADED)
        else:
            self._looks.note_well(ref)
        if is_unwell(health) or health.paused or health.notes or self._membership.is_overdue_soon(ref):
            self._recheck_at[ref] = time.monotonic() + _RECHECK_SECONDS
        if not has_changed and member == before:
            return False
        self._members[ref] = member
        return True

    def _publish(self, has_news: bool) -> None:
        before, trouble = self._fleet, self._feeds.trouble()
        problem = self._feeds.refusal() or (trouble.problem if trouble else None)
        fleet = replace(before, is_loading=not self._has_loaded and not problem, problem=problem)
        if self._has_loaded:
            members = before.members
            if has_news or len(members) != len(self._members):
                members = tuple(self._members[ref] for ref in sorted(self._members))
            owners = {each.health.owner for each in members if each.health.owner} | self._apps.at_home()
            fleet = replace(
                fleet,
                stale_since=(before.stale_since or trouble.since) if trouble else None,
                denied=tuple(dict.fromkeys([*self._feeds.denials(), *self._looks.denials()])),
                # A Lease that cannot be seen would seem to run out.
                apps=before.apps if trouble else self._apps.health(owners),
                members=members,
                histories=self._apps.histories(owners),
            )
        if has_news or fleet != before:
            self._fleet = fleet
            self._version += 1
