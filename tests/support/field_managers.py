"""Merge patches, server-side apply and who owns which field, as far as raysync uses them. A list is one field."""

from dataclasses import dataclass

from raysync.values import replace


@dataclass(frozen=True)
class Manager:
    """An entry of managedFields. Each field is a path, such as ("spec", "suspend")."""

    name: str
    operation: str
    time: str
    fields: frozenset

    @property
    def entry(self):
        in_spec = {f"f:{path[1]}": {} for path in self.fields if path[0] == "spec"}
        return {"manager": self.name, "operation": self.operation, "time": self.time, "fieldsV1": {"f:spec": in_spec}}


def merged(base, patch):
    """Neither argument is changed."""
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    result = base | {key: merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in result.items() if value is not None}


def applied(live, body, managers, name):
    """The object after a forced apply. A field that the body leaves out goes, unless another manager owns it too."""
    ours, theirs = set(), set()
    for manager in managers:
        (ours if (manager.name, manager.operation) == (name, "Apply") else theirs).update(manager.fields)
    for path in sorted(ours - theirs - _fields(body).keys()):
        live = _without(live, path)
    return merged(live, body)


def after_write(managers, old, new, name, time, applied_body=None):
    """A writer takes the fields that it changes from their managers. An apply also shares those that it repeats."""
    before, after = _fields(old), _fields(new)
    changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
    operation = "Apply" if applied_body else "Update"
    owned, others = changed & after.keys(), []
    for manager in managers:
        if (manager.name, manager.operation) == (name, operation):
            owned |= manager.fields & after.keys()
        else:
            others.append(replace(manager, fields=manager.fields - changed))
    writer = Manager(name, operation, time, frozenset(_fields(applied_body) if applied_body else owned))
    return [each for each in (*others, writer) if each.fields]


def _fields(body):
    metadata = body.get("metadata", {})
    found = dict(_leaves(body.get("spec", {}), ("spec",)))
    for section in ("labels", "annotations"):
        found.update(_leaves(metadata.get(section, {}), ("metadata", section)))
    return found


def _leaves(mapping, path):
    for key, value in mapping.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _without(mapping, path):
    """A mapping that this empties goes too."""
    key, *deeper = path
    rest = _without(mapping.get(key, {}), deeper) if deeper else None
    return mapping | {key: rest} if rest else {other: value for other, value in mapping.items() if other != key}
