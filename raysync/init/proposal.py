"""Puts together what `raysync init` is to add. Nothing is written here."""

from dataclasses import dataclass, field

from raysync.document import Json
from raysync.init.deployers import Deployers
from raysync.init.existing import Existing
from raysync.init.kinds import choose_kinds
from raysync.init.next_steps import Allowed, NextStep, next_steps, unread_bases
from raysync.init.parts import Parts
from raysync.init.releases import NewRelease, ReleaseChooser, repository_of
from raysync.init.scope import choose_scope, ignore_text
from raysync.init.substitutes import choose_substitutes, is_substituted
from raysync.init.survey import Survey, is_within
from raysync.problems import Failure, Problem
from raysync.source.gitops.coverage import releases_in
from raysync.spec.kinds import KINDS_KEY
from raysync.spec.schema.settings import RESTART_KEY, SUBSTITUTE_KEY
from raysync.spec.switches import PRUNE_COMPANIONS_KEY


@dataclass(slots=True)
class Proposal:
    needs_starter: bool = False
    options: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    substitutes: dict[str, str] | None = None
    releases: list[NewRelease] = field(default_factory=list)
    # What to add to .raysyncignore, and the parts that it leaves out and keeps.
    ignore_text: str | None = None
    left_out: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    next_steps: list[NextStep] = field(default_factory=list)

    @property
    def additions(self) -> Json:
        entries = [each.entry for each in self.releases]
        fields = {KINDS_KEY: self.kinds or None, SUBSTITUTE_KEY: self.substitutes, "releases": entries or None}
        return dict.fromkeys(self.options, True) | {key: value for key, value in fields.items() if value is not None}


def propose(survey: Survey, existing: Existing) -> Proposal:
    parts, listed = Parts(survey), releases_in(existing.release_lists)
    proposal = Proposal(options=[key for key in (PRUNE_COMPANIONS_KEY, RESTART_KEY) if key not in existing.keys])
    if not listed and not any(part.holds_ray for part in parts.all):
        _require_empty(survey)
        proposal.needs_starter = True
    # Where raysync has been set up, leaving something out would take it from the app that applies it.
    scope = choose_scope(survey, parts, may_narrow=not existing.is_set_up and not listed)
    deployers = Deployers(survey, parts.overlays)
    with_ray = [*scope.taken, *(part for part in scope.others if part.is_mixed)]
    releases = ReleaseChooser(survey, deployers, listed).choose(with_ray)
    kinds = choose_kinds(survey, scope, parts.belonging, existing.kinds)
    proposal.releases, proposal.kinds = releases.new, kinds.new
    substitutes, about_substitutes = choose_substitutes(scope.taken, deployers, existing.variables)
    if substitutes or (SUBSTITUTE_KEY not in existing.keys and is_substituted(with_ray, deployers)):
        proposal.substitutes = substitutes
    if scope.is_narrowed:
        proposal.ignore_text = ignore_text(survey, scope)
        proposal.kept = [survey.shown(part.path) for part in scope.taken]
        proposal.left_out = [survey.shown(part.path) for part in scope.others]
    changes = [each for part in with_ray if part.holds_ray for one in deployers.of(part) for each in one.problems()]
    problems = (*parts.problems, *scope.problems, *releases.problems, *changes, *about_substitutes, *kinds.problems)
    proposal.problems = list(dict.fromkeys((*problems, *unread_bases(survey, scope.taken))))
    has_ray = listed or releases.new or any(part.holds_ray for part in scope.taken)
    if not has_ray and not proposal.needs_starter:
        raise Failure([*proposal.problems, Problem("nothing could be converted, so nothing was written")])
    entries = [*(each.entry for each in listed), *(each.entry for each in releases.new)]
    allowed = Allowed(sorted(set(filter(None, map(repository_of, entries)))), kinds.guarded)
    proposal.next_steps = next_steps(survey, scope.taken, deployers, entries, allowed)
    return proposal


def _require_empty(survey: Survey) -> None:
    if any(is_within(path, survey.folder) for path in (*survey.manifests, *survey.charts) if not _is_hidden(path)):
        cause = f"{survey.shown(survey.folder)} holds no Ray workload, and no chart, HelmRelease or Application for one"
        remedy = "List any Helm values under `releases` in a raysync.yaml. For a starter cluster, give a new folder."
        raise Failure(cause, remedy)


def _is_hidden(path: str) -> bool:
    """Such a file configures some tool, and a new repository often has one."""
    return path.rpartition("/")[2].startswith(".")
