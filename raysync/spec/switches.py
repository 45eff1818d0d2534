"""What is switched on in a source, and what to say of an object that no switch reaches."""

from collections.abc import Collection, Sequence

from raysync.document import Document, FolderSettings, KindSwitch
from raysync.lazy import lazy
from raysync.problems import Problem, Severity
from raysync.spec.findings import Findings
from raysync.spec.kinds import (
    KINDS_KEY,
    SWITCHABLE,
    cluster_scoped,
    is_among,
    is_known_cluster_scoped,
    is_of_flux_or_argo,
    name_to_list,
)
from raysync.spec.model import WorkloadKind
from raysync.spec.roles import Role, described, role_of

PRUNE_COMPANIONS_KEY = "pruneCompanions"


class Switches:
    def __init__(
        self,
        listed: Collection[KindSwitch],
        flagged: Collection[str],
        documents: Sequence[Document],
        included: Collection[str] = (),
    ) -> None:
        """`listed` comes from the raysync.yaml files, `flagged` from --manage, and `included` from --include-kind."""
        self._listed, self._flagged, self._documents, self._included = listed, flagged, documents, included
        names = dict.fromkeys((*(each.kind for each in listed), *flagged))
        self.kinds = frozenset(WorkloadKind(name) for name in names if name in SWITCHABLE)
        self.companion_kinds = tuple(name for name in names if name not in SWITCHABLE)

    def role_of(self, document: Document, findings: Findings) -> Role:
        return role_of(document.body, self._included, findings, self.kinds, self.companion_kinds)

    def check_reach(self, document: Document, findings: Findings) -> None:
        """One folder's file must not start another folder's jobs. Left alone, a moved object would look deleted."""
        version, kind = str(document.body.get("apiVersion")), document.body["kind"]
        switches = [each for each in self._listed if is_among(version, kind, [each.kind])]
        if not is_among(version, kind, self._flagged) and not any(each.reaches(document.file) for each in switches):
            cause = f"{switches[0].file} switches {kind} on, but only for its own folder and those below"
            remedy = f'Add the line "{self._line}" to a raysync.yaml beside or above this file, or use .raysyncignore.'
            findings.error(("kind",), cause, remedy)

    def report_left_alone(self, document: Document, findings: Findings) -> None:
        body = document.body
        if is_of_flux_or_argo(body["apiVersion"]):
            cause = f"{described(body)} is left alone: raysync does not manage this kind"
            findings.warning((), cause, "It is for Flux or Argo CD. Name its file in .raysyncignore.")
        elif name := name_to_list(body["apiVersion"], body["kind"]):
            cause = f"{described(body)} is left alone: raysync does not manage this kind until it is switched on"
            findings.warning((), cause, f'Add the line "{self._line}" to raysync.yaml, or pass --manage {name}.')
        else:
            cause = f"{described(body)} is left alone: raysync does not manage this kind"
            is_cluster_scoped = is_known_cluster_scoped(body["apiVersion"], body["kind"])
            remedy = cluster_scoped(body["kind"]).remedy if is_cluster_scoped else "Check its kind and apiVersion."
            findings.warning((), cause, remedy)

    @lazy
    def _line(self) -> str:
        """One line serves the whole source, since a key cannot be given twice."""
        unmanaged = (Role.UNMANAGED, Role.UNMANAGED_WORKLOAD)
        bodies = [each.body for each in self._documents if self.role_of(each, Findings()) in unmanaged]
        bodies = [body for body in bodies if not is_of_flux_or_argo(body["apiVersion"])]
        found = {name for body in bodies if (name := name_to_list(body["apiVersion"], body["kind"]))}
        found |= {body["kind"] for each in self._documents if _is_workload(body := each.body)}
        workloads = [kind for kind in SWITCHABLE if kind in found or kind in self.kinds]
        wanted = dict.fromkeys((*workloads, *self.companion_kinds, *sorted(found)))
        return f"{KINDS_KEY}: [{', '.join(wanted)}]"


def _is_workload(body: object) -> bool:
    return isinstance(body, dict) and body.get("kind") in SWITCHABLE


def prunes_companions(settings: Sequence[FolderSettings]) -> tuple[bool, list[Problem]]:
    """An object that has left lies in no folder, so only a file over the whole source can switch this on."""
    given = [each for each in settings if each.prune_companions is not None]
    over_all = [each for each in given if each.folder in (None, ".")]
    inside = [each for each in given if each.file not in {other.file for other in over_all}]
    is_on = bool(over_all and over_all[0].prune_companions) and all(each.prune_companions for each in inside)
    cause, remedy = "has no effect, since it covers only a part of the source", "Move it to the source's top folder."
    warnings = [
        Problem(cause, remedy, each.file, field=PRUNE_COMPANIONS_KEY, severity=Severity.WARNING)
        for each in inside
        if each.prune_companions and not is_on
    ]
    return is_on, warnings
