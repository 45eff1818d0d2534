"""Reads the history of the apps in a state namespace, or the part that concerns one workload. It reads no Secret."""

from dataclasses import dataclass

from raysync.document import Json
from raysync.health.fleet import AppHistory
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.problems import Failure, Problem, warning
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.history import LABEL, concerns, history_from
from raysync.state.kinds import CONFIG_MAP, POD, RAYCLUSTER, WORKLOAD_KINDS
from raysync.state.labels import Owner
from raysync.status.names import Named, namespaces_meant, noun_for, patterns_of, resolve

_KINDS = {kind.lower(): kind for kind in (RAYCLUSTER.name, *WORKLOAD_KINDS)}


@dataclass(frozen=True, slots=True)
class HistoryRequest:
    connection: ConnectionOptions
    app: AppOptions
    name: str | None


@dataclass(frozen=True, slots=True)
class HistoryResult:
    histories: tuple[AppHistory, ...]
    # Where it was looked for, unless objects named another place.
    state_namespace: str
    warnings: tuple[Problem, ...]


def history(request: HistoryRequest) -> HistoryResult:
    client, name = request.connection.connect(), request.name
    histories: list[AppHistory] = []
    unreadable: list[Problem] = []
    for config_map in _find(client, request):
        try:
            entries = history_from(config_map).entries
        except Failure as failure:
            unreadable += failure.problems
        else:
            histories.append(AppHistory(_owner_of(config_map), entries[::-1]))
    if unreadable and not histories:
        raise Failure(unreadable)
    if name:
        histories = only_about(name, histories, request.app.working_namespace(client.namespace))
    warnings = tuple(warning(each.cause, each.remedy) for each in unreadable)
    return HistoryResult(tuple(histories), request.app.owner(client.namespace).state_namespace, warnings)


def only_about(name: str, histories: list[AppHistory], namespace: str) -> list[AppHistory]:
    """A name is looked up among the entries, so that a workload that has been deleted still has a history."""
    mentioned = {each for history in histories for entry in history.entries for each in entry.workloads}
    named = resolve(name, [each for each in map(_named, mentioned) if each], namespace)
    # An entry that could not name all of its workloads may concern this one.
    may_be_omitted = [each for each in histories if any(entry.omits_workloads for entry in each.entries)]
    if not named and not may_be_omitted:
        raise Failure(f"the history mentions no {noun_for(name)}", "Check the name, --app and --state-namespace.")
    full_name = named.full_name if named else None
    its_apps = [each for each in histories if any(full_name in entry.workloads for entry in each.entries)]
    return [
        AppHistory(owner, tuple(each for each in entries if concerns(each, full_name)))
        for owner, entries in its_apps or may_be_omitted
    ]


def _named(full_name: str) -> Named | None:
    match full_name.split("/"):
        case [kind, namespace, name] if kind in _KINDS:
            return Named(_KINDS[kind], Key(namespace, name))
    return None


def _find(client: Client, request: HistoryRequest) -> list[Json]:
    app = request.app
    working, selector = app.working_namespace(client.namespace), f"{LABEL}={app.name}" if app.name else LABEL
    if request.name:
        patterns_of(request.name)  # Refuses a malformed name even where there is no history.
    if app.state_namespace:
        return client.list_of(CONFIG_MAP, app.state_namespace, labelSelector=selector)
    namespaces = namespaces_meant(request.name, working) if request.name else {working}
    owners = {owner for each in namespaces for owner in _owners_in(client, each, app.name)}
    found: list[Json] = []
    denial = None
    for namespace in sorted({working, *(each.state_namespace for each in owners)}):
        try:
            listed = client.list_of(CONFIG_MAP, namespace, labelSelector=selector)
        except ApiError as error:
            if not error.denied:
                raise
            denial = error
            continue
        # A state namespace may be shared with apps that have nothing here.
        found += [each for each in listed if namespace == working or _owner_of(each) in owners]
    if denial and not found:
        raise denial
    return found


def _owner_of(config_map: Json) -> Owner:
    return Owner(config_map["metadata"]["labels"][LABEL], config_map["metadata"]["namespace"])


def _owners_in(client: Client, namespace: str, app: str | None) -> set[Owner]:
    """Objects' labels say where their app keeps its state."""
    selector = f"{labels.STATE_NAMESPACE},{labels.APP}" + (f"={app}" if app else "")
    owners = set()
    for kind in (POD, RAYCLUSTER, *WORKLOAD_KINDS.values()):
        # One pod of each cluster is enough.
        narrowed = f"{selector},{labels.RAY_NODE_TYPE}=head" if kind == POD else selector
        try:
            listed = client.list_of(kind, namespace, labelSelector=narrowed)
        except ApiError as error:
            if not error.denied and error.status != 404:
                raise
            continue
        owners |= {owner for each in listed if (owner := Owner.of(each["metadata"]["labels"]))}
    return owners
