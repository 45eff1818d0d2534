"""Decides which parts of the source raysync takes on, and words the .raysyncignore that leaves out the rest."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from raysync.init.belonging import Belonging
from raysync.init.parts import Form, Part, Parts, is_workload
from raysync.init.survey import IGNORE_FILE, Survey, is_within, joined
from raysync.problems import Problem, Severity
from raysync.source.files.tree import SETTINGS_FILES

_HEADING = (
    "# Only Ray and what belongs with it is read, so that other applications are left alone.\n"
    '# To have raysync read more, add a line that starts with "!".\n'
)
_OWN_OVERLAY = "Give Ray an overlay of its own"


@dataclass(slots=True)
class Scope:
    # What belongs with Ray.
    taken: list[Part] = field(default_factory=list)
    # What does not. It is still read unless `is_narrowed`.
    others: list[Part] = field(default_factory=list)
    is_narrowed: bool = False
    problems: list[Problem] = field(default_factory=list)


def choose_scope(survey: Survey, parts: Parts, may_narrow: bool) -> Scope:
    belonging = parts.belonging
    foreign = {part for part in parts.all if _is_foreign(part, belonging)}
    if not foreign:
        return Scope(parts.all)
    scope = Scope(is_narrowed=may_narrow)
    homes = {part.folder for part in parts.all if part.holds_ray and not part.is_mixed} | parts.fellow_folders
    shared = {part.folder for part in foreign}
    for part in parts.all:
        is_taken = part not in foreign and (part.holds_ray or _goes_along(part, homes, shared, belonging))
        (scope.taken if is_taken else scope.others).append(part)
    _resolve_mixed_overlays(survey, parts, scope)
    return scope


def _is_foreign(part: Part, belonging: Belonging) -> bool:
    if part.holds_ray:
        return part.is_mixed
    return part.form is Form.CHART or part.is_broken or any(map(belonging.is_other_application, part.documents))


def _goes_along(part: Part, homes: set[str], shared: set[str], belonging: Belonging) -> bool:
    """`homes` are the folders that hold Ray, and `shared` those that hold something foreign."""
    if part.folder in shared:
        return part.folder in homes and any(map(belonging.is_related, part.documents))
    for home in homes:
        has_strangers = any(is_within(folder, home) for folder in shared)
        if part.folder == home or (is_within(part.folder, home) and not has_strangers):
            return True
    return bool(part.documents) and all(map(belonging.is_used, part.documents))


def _resolve_mixed_overlays(survey: Survey, parts: Parts, scope: Scope) -> None:
    mixed = [part for part in scope.others if part.is_mixed]
    if not scope.is_narrowed:
        cause = "this overlay builds other applications too, and raysync applies their ConfigMaps, Secrets and Services"
        remedy = f"{_OWN_OVERLAY}, and name this one in {IGNORE_FILE}."
        scope.problems += [Problem(cause, remedy, survey.shown(each.path), severity=Severity.WARNING) for each in mixed]
        return
    stand_ins = [parts.bases_in_place_of(part) for part in mixed]
    if None not in stand_ins:
        scope.taken += {base.path: base for bases in stand_ins for base in bases or ()}.values()
        scope.others = [part for part in scope.others if not part.is_mixed]
        return
    for part in mixed:
        lost = "Ray workloads" if any(map(is_workload, part.documents)) else "objects beside Ray"
        cause = f"the {lost} in this overlay are left out: they cannot be built without its other applications"
        remedy = f'{_OWN_OVERLAY}, add it to {IGNORE_FILE} with "!", and run `raysync init` again.'
        scope.problems.append(Problem(cause, remedy, survey.shown(part.path), severity=Severity.WARNING))


def ignore_text(survey: Survey, scope: Scope) -> str:
    """Lists what is read rather than what is not, so that an application that is added later is left alone too."""
    kept = {part.path for part in scope.taken} | {joined(survey.folder, SETTINGS_FILES[0])}
    # A chart at the top is read in any case, since its release names it.
    kept.discard(survey.folder)
    for part in scope.taken:
        is_alone = not any(is_within(other.path, part.folder) for other in scope.others)
        if part.holds_ray and is_alone and part.folder != survey.folder:
            kept.add(part.folder)
    return _HEADING + "".join(f"{line}\n" for line in _patterns("", sorted(map(survey.from_folder, kept))))


def _patterns(folder: str, kept: list[str]) -> Iterator[str]:
    """`kept` are paths from `folder`. A pattern cannot bring back a file whose folder is left out."""
    yield f"{_escaped(folder)}/*"
    for name in dict.fromkeys(path.partition("/")[0] for path in kept):
        yield f"!{_escaped(f'{folder}/{name}')}"
        if name not in kept:
            below = [posixpath.relpath(path, name) for path in kept if is_within(path, name)]
            yield from _patterns(f"{folder}/{name}", below)


def _escaped(path: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", path)
