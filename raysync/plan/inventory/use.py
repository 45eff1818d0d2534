"""Finds out what still needs a companion: a live pod, a recorded template, or an object of the source."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from raysync.document import Json
from raysync.plan.lookups import Lookups
from raysync.spec.config import CONFIG_KINDS
from raysync.spec.kinds import group_of, is_always_companion, runs_once
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.inventory import Entry
from raysync.state.kinds import COMPANION_KINDS, POD, ROLE_BINDING

# A kind and a name.
Named = tuple[str, str]

_ACCOUNT = "ServiceAccount"
_ACCOUNTS_GROUP = "system:serviceaccounts"
# Fields that hold a name.
_NAMING = {
    "secretName": "Secret",
    "serviceAccountName": _ACCOUNT,
    "serviceAccount": _ACCOUNT,
    "subdomain": "Service",
    "resourceClaimName": "ResourceClaim",
    "resourceClaimTemplateName": "ResourceClaimTemplate",
    "secretProviderClass": "SecretProviderClass",
    "kueue.x-k8s.io/queue-name": "LocalQueue",
}
# The ends of the fields that hold a mapping with a `name`, or a list of such, in lower case.
_REFERRING = {
    "ConfigMap": ("configmap", "configmapref", "configmapkeyref"),
    "Secret": ("secret", "secrets", "secretref", "secretkeyref"),
}


class User(NamedTuple):
    """Something that may name companions of its namespace."""

    title: str
    namespace: str
    # None if it cannot be read. Then it may need anything.
    body: Json | None


class Use:
    """Its answers raise Forbidden if what they rest on cannot be read."""

    def __init__(self, users: Sequence[User], leaving: Sequence[Key], lookups: Lookups) -> None:
        """`leaving` are the clusters and workloads that have left the source too, and still exist."""
        self._users, self._leaving, self._lookups = users, leaving, lookups
        # An answer from before this plan could miss a pod that has just been made.
        self._moment = lookups.now()
        self._named: dict[str, dict[Named, str]] = {}

    def user_of(self, entry: Entry, live: Json) -> str | None:
        """The title of something that needs the object."""
        namespace, name = entry.key
        if unreadable := [each.title for each in self._users if each.namespace == namespace and each.body is None]:
            return unreadable[0]
        if runs_once(entry.kind):
            return self._running_for(namespace, live["metadata"]["uid"])
        if group_of(entry.api_version) == group_of(ROLE_BINDING.api_version):
            bindings = [live] if entry.kind == ROLE_BINDING.name else self._bindings_to(entry.key)
            return next((user for each in bindings for user in self._users_bound_by(each, namespace)), None)
        if user := self._named_in(namespace).get((entry.kind, name)) or self._selected_and_leaving(namespace, live):
            return user
        if is_always_companion(entry.api_version, entry.kind):
            return None
        return self._user_of_dependents(namespace, live["metadata"]["uid"])

    def _selected_and_leaving(self, namespace: str, live: Json) -> str | None:
        """A cluster whose pruning waits must keep its Service, and above all its NetworkPolicy."""
        names = [key.name for key in self._leaving if key.namespace == namespace]
        if not names or (selected := _selected_labels(live)) is None:
            return None
        for metadata in (pod["metadata"] for pod in self._pods(namespace)):
            found = metadata.get("labels") or {}
            # The operator adds a suffix to a workload's name.
            cluster = found.get(labels.RAY_CLUSTER, "")
            is_leaving = any(cluster == name or cluster.startswith(f"{name}-") for name in names)
            if is_leaving and selected.items() <= found.items():
                return f"the pod {metadata['name']}"
        return None

    def _user_of_dependents(self, namespace: str, uid: str) -> str | None:
        """Kubernetes deletes with an object what a controller made from it, such as an ExternalSecret's Secret."""
        for (kind, name), user in self._named_in(namespace).items():
            made = self._lookups.get(COMPANION_KINDS[kind], Key(namespace, name)) if kind in CONFIG_KINDS else None
            if made and uid in _owners_of(made.body["metadata"]):
                return f"{user}, through the {kind} {name},"
        return None

    def _pods(self, namespace: str) -> list[Json]:
        pods = self._lookups.listing(POD, namespace, cache_key=self._moment)
        return [pod for pod in pods if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")]

    def _running_for(self, namespace: str, uid: str) -> str | None:
        for metadata in (pod["metadata"] for pod in self._pods(namespace)):
            if uid in (metadata["uid"], *_owners_of(metadata)):
                return f"the pod {metadata['name']}"
        return None

    def _named_in(self, namespace: str) -> dict[Named, str]:
        if namespace not in self._named:
            users = [User(f"the pod {pod['metadata']['name']}", namespace, pod) for pod in self._pods(namespace)]
            users += [each for each in self._users if each.namespace == namespace]
            self._named[namespace] = {named: each.title for each in reversed(users) for named in names_in(each.body)}
        return self._named[namespace]

    def _bindings_to(self, role: Key) -> Iterable[Json]:
        bindings = self._lookups.listing(ROLE_BINDING, role.namespace, cache_key=self._moment)
        planned = (each.body for each in self._users if each.body and each.namespace == role.namespace)
        bindings = [*bindings, *(body for body in planned if body.get("kind") == ROLE_BINDING.name)]
        return (each for each in bindings if _role_of(each) == ("Role", role.name))

    def _users_bound_by(self, binding: Json, namespace: str) -> Iterator[str]:
        for account in _accounts_in(binding, namespace):
            for (kind, name), user in self._named_in(account.namespace).items():
                if kind == _ACCOUNT and account.name in ("", name):
                    yield f"{user}, as the service account {name},"


def has_work_left(entry: Entry, live: Json) -> bool:
    """A Job has no pod while it is queued or between two attempts, and a JobSet's pods are not its own."""
    if (group_of(entry.api_version), entry.kind) not in (("batch", "Job"), ("jobset.x-k8s.io", "JobSet")):
        return False
    conditions = (live.get("status") or {}).get("conditions") or ()
    return not any(
        each["type"] in ("Complete", "Completed", "Failed") and each["status"] == "True" for each in conditions
    )


def _owners_of(metadata: Json) -> list[str]:
    return [each["uid"] for each in metadata.get("ownerReferences") or ()]


def _selected_labels(live: Json) -> Json | None:
    """None if it selects no pods. Expressions are passed over, since finding too much only keeps an object."""
    spec = live["spec"] if isinstance(live.get("spec"), dict) else {}
    selector = next((spec[key] for key in ("selector", "podSelector", "endpointSelector") if key in spec), None)
    if not isinstance(selector, dict):
        return None
    return selector.get("matchLabels") or {key: value for key, value in selector.items() if isinstance(value, str)}


def names_in(value: Any) -> Iterator[Named]:
    """It goes by the names of fields at any depth, so it serves any kind. Finding too much only keeps an object."""
    if isinstance(value, list):
        for item in value:
            yield from names_in(item)
    if not isinstance(value, dict):
        return
    if "containers" in value and not value.get("serviceAccountName") and not value.get("serviceAccount"):
        yield _ACCOUNT, "default"
    for field, item in value.items():
        if field in _NAMING and isinstance(item, str):
            yield _NAMING[field], item
        for kind in (kind for kind, ends in _REFERRING.items() if str(field).lower().endswith(ends)):
            for each in item if isinstance(item, list) else [item]:
                if isinstance(each, dict) and isinstance(each.get("name"), str):
                    yield kind, each["name"]
        yield from names_in(item)


def _role_of(binding: Json) -> tuple[Any, Any] | None:
    role = binding.get("roleRef")
    return (role.get("kind"), role.get("name")) if isinstance(role, dict) else None


def _accounts_in(binding: Json, namespace: str) -> Iterator[Key]:
    """With no name for every account of a namespace."""
    subjects = binding.get("subjects")
    for subject in (each for each in subjects if isinstance(each, dict)) if isinstance(subjects, list) else ():
        kind, name = subject.get("kind"), str(subject.get("name"))
        if kind == _ACCOUNT:
            yield Key(str(subject.get("namespace") or namespace), name)
        elif kind == "User" and name.startswith("system:serviceaccount:") and name.count(":") == 3:
            yield Key(*name.split(":")[2:])
        elif kind == "Group" and name.startswith(f"{_ACCOUNTS_GROUP}:"):
            yield Key(name.removeprefix(f"{_ACCOUNTS_GROUP}:"), "")
        elif kind == "Group" and name in (_ACCOUNTS_GROUP, "system:authenticated"):
            yield Key(namespace, "")
