"""Works out which cluster a user means by a name."""

from collections.abc import Collection

from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.text import some


def resolve_name(name: str, keys: Collection[Key], namespace: str) -> Key | None:
    """`name` is NAME or NAMESPACE/NAME. A bare name means the one in the working namespace, or else the only one."""
    matches = sorted(key for key in keys if name in (key.name, str(key)))
    if len(matches) > 1 and Key(namespace, name) not in matches:
        raise Failure(f"several clusters are named {name}: {some(list(map(str, matches)))}", "Write NAMESPACE/NAME.")
    return Key(namespace, name) if Key(namespace, name) in matches else next(iter(matches), None)
