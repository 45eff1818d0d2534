"""A manifest as the operator has to be given it."""

import re

from raysync.document import Json
from raysync.render.pod.shell import unquote, verbatim, word
from raysync.spec.groups import groups_by_name, with_groups

_ONE_WORD = re.compile(r"(?:[\w@%+=:,./-]|\$\w|\$\{\w+\}|\$\(\w+\))*", re.ASCII)


def for_operator(manifest: Json) -> Json:
    return with_groups(manifest, lambda _name, group: _escaped(group))


def as_in_git(live: Json, wanted: Json) -> Json:
    """A live manifest with the values that `for_operator` escaped put back as `wanted` has them."""
    originals = {name: group.get("rayStartParams", {}) for name, group in groups_by_name(wanted).items()}

    def restored(name: str, group: Json) -> Json:
        params = group.get("rayStartParams", {})
        same = {key: value for key, value in originals.get(name, {}).items() if params.get(key) == shell_safe(value)}
        return {**group, "rayStartParams": params | same} if same else group

    return with_groups(live, restored)


def shell_safe(value: str) -> str:
    """The operator pastes start parameters into a shell command as they are."""
    return value if _ONE_WORD.fullmatch(value) or unquote(value) != value else verbatim(word(value))


def _escaped(group: Json) -> Json:
    if "rayStartParams" not in group:
        return group
    return {**group, "rayStartParams": {key: shell_safe(value) for key, value in group["rayStartParams"].items()}}
