"""A manifest as the operator has to be given it."""

import re

from raysync.document import Json
from raysync.render.pod.shell import unquote, verbatim, without_substitutions, word
from raysync.spec.groups import groups_by_name, with_groups

_ONE_WORD = re.compile(r"(?:[\w@%+=:,./-]|\$\w|\$\{\w+\}|\$\(\w+\))*", re.ASCII)
_QUOTED = re.compile(r"""\s*(?:'[^']*'|"(?:[^"\\]|\\.)*")\s*""", re.DOTALL)


def for_operator(manifest: Json) -> Json:
    return with_groups(manifest, lambda _name, group: _escaped(group))


def as_in_git(live: Json, wanted: Json) -> Json:
    """A live manifest with the values that `for_operator` escaped put back as `wanted` has them."""
    originals = {name: group.get("rayStartParams", {}) for name, group in groups_by_name(wanted).items()}

    def restored(name: str, group: Json) -> Json:
        params = group.get("rayStartParams", {})
        given = originals.get(name, {}).items()
        same = {key: value for key, value in given if params.get(key) in (shell_safe(value), as_literal(value))}
        return {**group, "rayStartParams": params | same} if same else group

    return with_groups(live, restored)


def shell_safe(value: str) -> str:
    """The operator pastes start parameters into a shell command as they are."""
    if _ONE_WORD.fullmatch(value) or _ONE_WORD.fullmatch(without_substitutions(value)) or unquote(value) != value:
        return value
    return verbatim(word(value))


def as_literal(value: str) -> str:
    """As the releases that ran no substitution wrote it into a RayCluster."""
    if _ONE_WORD.fullmatch(value) or _QUOTED.fullmatch(value):
        return value
    return verbatim(word(value, substitute=False))


def _escaped(group: Json) -> Json:
    if "rayStartParams" not in group:
        return group
    return {**group, "rayStartParams": {key: shell_safe(value) for key, value in group["rayStartParams"].items()}}
