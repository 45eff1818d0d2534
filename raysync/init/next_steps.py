"""Words the commands to run once a folder is set up."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from raysync.document import Document
from raysync.init.belonging import name_of, type_of
from raysync.init.deployers import Deployers
from raysync.init.parts import Form, Part, is_workload
from raysync.init.survey import IGNORE_FILE, Survey
from raysync.problems import Problem, Severity
from raysync.source.gitops.model import field_of, list_of, text_of
from raysync.source.kustomize.gathering import BASE_NAMES
from raysync.spec.kinds import is_known_cluster_scoped, is_of_flux_or_argo
from raysync.spec.model import NAMESPACE_KIND


class NextStep(Struct, frozen=True):
    plan: str
    sync: str


class Allowed(Struct, frozen=True):
    chart_repositories: Sequence[str]
    kinds: Sequence[str]


def next_steps(
    survey: Survey, parts: Sequence[Part], deployers: Deployers, releases: Sequence[object], allowed: Allowed
) -> list[NextStep]:
    """One for the whole folder, unless some of its workloads have to be read by themselves."""
    with_workloads = [part for part in parts if any(map(is_workload, part.documents))]
    have_rivals = _have_rivals(with_workloads)
    apart = [part for part in with_workloads if have_rivals or _is_base(survey, part)]
    steps = []
    if not apart or (not have_rivals and (releases or len(apart) < len(with_workloads))):
        together = [part for part in parts if part not in apart]
        steps.append(_step(survey, None, together, deployers, releases, allowed))
    for part in apart:
        steps.append(_step(survey, part.path, [part], deployers, (), Allowed((), allowed.kinds)))
    return steps


def _have_rivals(parts: Iterable[Part]) -> bool:
    """Overlays for two environments usually give the same workload."""
    workloads = (each for part in parts for each in part.documents if is_workload(each))
    keys = Counter((type_of(each)[1], text_of(each.body, "metadata", "namespace"), name_of(each)) for each in workloads)
    return any(number > 1 for number in keys.values())


def unread_bases(survey: Survey, parts: Iterable[Part]) -> Iterator[Problem]:
    """Those that no next step reads: their HelmReleases are converted, but what lies beside those is not applied."""
    for part in parts:
        has_companions = not all(is_of_flux_or_argo(type_of(each)[0]) for each in part.documents)
        if _is_base(survey, part) and has_companions and not any(map(is_workload, part.documents)):
            cause = "no overlay for Ray alone uses this base, so its objects are not applied"
            remedy = f'To apply them, write one that does, and add it with "!" to any {IGNORE_FILE}.'
            yield Problem(cause, remedy, survey.shown(part.path), severity=Severity.WARNING)


def _is_base(survey: Survey, part: Part) -> bool:
    return part.form is Form.OVERLAY and not BASE_NAMES.isdisjoint(survey.from_folder(part.path).split("/"))


def _step(
    survey: Survey,
    path: str | None,
    parts: Sequence[Part],
    deployers: Deployers,
    releases: Sequence[object],
    allowed: Allowed,
) -> NextStep:
    words = [survey.given]
    if path:
        words += ["--path", survey.from_folder(path)]
    working = _working_namespace(parts, deployers)
    if working:
        words += ["-n", working]
    old_tools = [each for part in parts if part.holds_ray for each in _with_deployers(part, deployers)]
    if any(map(_creates_namespace, old_tools)):
        words.append("--create-namespace")
    words += _repeated("--allow-chart-repo", allowed.chart_repositories)
    objects = (each for part in parts for each in part.documents if not is_of_flux_or_argo(type_of(each)[0]))
    named = {text_of(each.body, "metadata", "namespace") for each in objects}
    named |= {text_of(each, "namespace") for each in releases}
    for_sync = _repeated("--allow-namespace", sorted(named - {"", working})) + _repeated("--allow-kind", allowed.kinds)
    return NextStep(shlex.join(["raysync", "plan", *words]), shlex.join(["raysync", "sync", *words, *for_sync]))


def _with_deployers(part: Part, deployers: Deployers) -> list[Document]:
    return [*part.documents, *(each.document for each in deployers.of(part))]


def _working_namespace(parts: Iterable[Part], deployers: Deployers) -> str | None:
    """Where Flux or Argo CD puts the objects that name no namespace, if that is one place."""
    found = set()
    for part in parts:
        if any(map(_takes_the_working_namespace, part.documents)):
            found |= {each.namespace for each in deployers.of(part) if each.namespace}
    return found.pop() if len(found) == 1 else None


def _takes_the_working_namespace(document: Document) -> bool:
    version, kind = type_of(document)
    is_namespaced = kind != NAMESPACE_KIND and not is_known_cluster_scoped(version, kind)
    return is_namespaced and not is_of_flux_or_argo(version) and not text_of(document.body, "metadata", "namespace")


def _creates_namespace(document: Document) -> bool:
    spec = document.body.get("spec")
    application = field_of(spec, "template", "spec") or spec
    options = list_of(application, "syncPolicy", "syncOptions")
    return "CreateNamespace=true" in options or field_of(spec, "install", "createNamespace") is True


def _repeated(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
