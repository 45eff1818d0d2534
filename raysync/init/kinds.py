"""Chooses what to list under `kinds`."""

from msgspec import Struct

from raysync.init.belonging import Belonging, type_of
from raysync.init.parts import Form, Part
from raysync.init.scope import Scope
from raysync.init.survey import IGNORE_FILE, Survey
from raysync.problems import Problem, warning
from raysync.spec.canonical_form import KIND
from raysync.spec.guarded_kinds import power_of
from raysync.spec.kinds import ALWAYS_COMPANIONS, SWITCHABLE, is_among, is_of_flux_or_argo, name_to_list


class Kinds(Struct, frozen=True):
    new: list[str]
    # Those, new or not, that sync applies only if its command line allows them.
    guarded: list[str]
    problems: list[Problem]


def choose_kinds(survey: Survey, scope: Scope, belonging: Belonging, listed: list[str]) -> Kinds:
    """A kind is on for the whole folder, so one that another application has too is not listed."""
    ours: set[tuple[str, str]] = set()
    theirs: set[tuple[str, str]] = set()
    for part in scope.taken if scope.is_narrowed else (*scope.taken, *scope.others):
        if part.form is Form.CHART and part.holds_ray:
            ours |= survey.charts[part.path].types
        is_all_ours = part in scope.taken and not _has_strangers(part, belonging)
        for document in part.documents:
            is_ours = is_all_ours or (part.holds_ray and belonging.is_related(document))
            (ours if is_ours else theirs).add(type_of(document))
    new, guarded, shared, cluster_wide = set(), set(), set(), set()
    for version, kind in filter(_needs_listing, ours):
        name = name_to_list(version, kind)
        if name is None or (kind.startswith("Cluster") and kind not in SWITCHABLE):
            cluster_wide.add(kind)
            continue
        if not is_among(version, kind, listed):
            if any(kind == other for _, other in theirs):
                shared.add(name)
                continue
            new.add(name)
        if power_of(version, kind):
            guarded.add(name)
    ordered = sorted(new, key=lambda name: (name not in SWITCHABLE, name))
    return Kinds(ordered, sorted(guarded), _problems(sorted(shared), sorted(cluster_wide)))


def _has_strangers(part: Part, belonging: Belonging) -> bool:
    return any(map(belonging.is_other_application, part.documents))


def _needs_listing(api_type: tuple[str, str]) -> bool:
    version, kind = api_type
    is_always_applied = kind == KIND or (version == "v1" and kind in ALWAYS_COMPANIONS)
    return bool(version and kind) and not is_always_applied and not is_of_flux_or_argo(version)


def _problems(shared: list[str], cluster_wide: list[str]) -> list[Problem]:
    problems = []
    if shared:
        cause = f"not listed, because another application in the source has the same kind: {', '.join(shared)}"
        problems.append(warning(cause, f"Name that application in {IGNORE_FILE}, and run `raysync init` again."))
    if cluster_wide:
        cause = f"not listed, because raysync applies no cluster-scoped kind but Namespace: {', '.join(cluster_wide)}"
        problems.append(warning(cause, "Go on applying those as you do now."))
    return problems
