"""Each app's state, history and sync, from the watches. A ConfigMap is read once for each of its versions."""

from collections.abc import Collection
from contextlib import suppress

from raysync.health.app import AppHealth, LeaseSighting
from raysync.health.fleet import AppHistory, Ref
from raysync.health.masked import masked_entry, masked_state
from raysync.kube.lease import lease_name
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state import history
from raysync.state.app_state import STATE_LABEL, AppState, WorkloadState, from_config_map, state_name
from raysync.state.history import Entry, history_from, history_name
from raysync.state.kinds import LEASE, Kind
from raysync.state.labels import Owner
from raysync.state.snapshot import Object
from raysync.status.apps import app_health, has_something_to_show, sighting_of
from raysync.status.fleet.feeds import APP_STATE, HISTORY, Feeds
from raysync.status.fleet.scope import Scope

# For each workload, what every app that wants it says of it.
Standings = dict[Ref, dict[Owner, WorkloadState]]


class Apps:
    def __init__(self, feeds: Feeds, scope: Scope) -> None:
        self._feeds, self._scope = feeds, scope
        self.standings: Standings = {}
        self._versions: dict[Kind, dict[Owner, int]] = {APP_STATE: {}, HISTORY: {}}
        self._states: dict[Owner, AppState] = {}
        self._unreadable: dict[Owner, str] = {}
        self._entries: dict[Owner, tuple[Entry, ...]] = {}

    def refresh(self) -> set[Ref]:
        """Returns the workloads whose standing has changed."""
        for owner, found in self._changed(HISTORY, history.LABEL).items():
            self._entries.pop(owner, None)
            with suppress(Failure):  # `raysync history` says what is wrong with it.
                if found:
                    self._entries[owner] = tuple(map(masked_entry, reversed(history_from(found.body).entries)))
        if not (changed := self._changed(APP_STATE, STATE_LABEL)):
            return set()
        for owner, found in changed.items():
            self._read_state(owner, found)
        before, standings = self.standings, Standings()
        for owner, state in self._states.items():
            for each in state.workloads:
                standings.setdefault(Ref(each.kind, Key(each.namespace, each.name)), {})[owner] = each
        self.standings = standings
        return {ref for ref in before.keys() | standings.keys() if before.get(ref) != standings.get(ref)}

    def at_home(self) -> set[Owner]:
        return {owner for owners in self._versions.values() for owner in owners if self._scope.is_at_home(owner)}

    def health(self, owners: Collection[Owner]) -> tuple[AppHealth, ...]:
        apps = (self._health(owner) for owner in sorted(owners) if owner.state_namespace)
        return tuple(filter(has_something_to_show, apps))

    def histories(self, owners: Collection[Owner]) -> tuple[AppHistory, ...]:
        return tuple(AppHistory(owner, self._entries[owner]) for owner in sorted(owners) if owner in self._entries)

    def _changed(self, kind: Kind, label: str) -> dict[Owner, Object | None]:
        name_of = state_name if kind == APP_STATE else history_name
        found = {
            Owner(each.labels[label], each.body["metadata"]["namespace"]): each
            for each in self._feeds.of_apps.objects(kind)
            if each.name == name_of(each.labels[label])
        }
        before, now = self._versions[kind], {owner: each.version for owner, each in found.items()}
        self._versions[kind] = now
        return {owner: found.get(owner) for owner in before.keys() | now.keys() if before.get(owner) != now.get(owner)}

    def _read_state(self, owner: Owner, config_map: Object | None) -> None:
        self._states.pop(owner, None)
        self._unreadable.pop(owner, None)
        try:
            if config_map:
                self._states[owner] = masked_state(from_config_map(config_map.body))
        except Failure as failure:
            self._unreadable[owner] = str(failure)

    def _health(self, owner: Owner) -> AppHealth:
        unreadable, home = self._unreadable.get(owner), owner.state_namespace
        if self._feeds.is_denied(APP_STATE, home):
            unreadable = f"there is no permission to read the ConfigMap {home}/{state_name(owner.app)}"
        return app_health(owner, self._states.get(owner), self._lease(owner), unreadable)

    def _lease(self, owner: Owner) -> LeaseSighting | None:
        if not self._feeds.of_apps.lists(LEASE, owner.state_namespace):
            return self._feeds.polled_leases.get(owner)
        lease = self._feeds.of_apps.find(LEASE, Key(owner.state_namespace, lease_name(owner.app)))
        return sighting_of(lease.body if lease else None)
