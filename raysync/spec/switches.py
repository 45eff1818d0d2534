"""Which kinds of workload are switched on in a source, and what to say of a workload that no switch reaches."""

from collections.abc import Collection, Sequence

from raysync.document import Document, KindSwitch
from raysync.lazy import lazy
from raysync.spec.findings import Findings
from raysync.spec.kinds import KINDS_KEY, SWITCHABLE
from raysync.spec.model import WorkloadKind
from raysync.spec.roles import described


class Switches:
    def __init__(self, listed: Collection[KindSwitch], flagged: Collection[str], documents: Sequence[Document]) -> None:
        """`listed` comes from the source's raysync.yaml files, and `flagged` from --manage."""
        self._listed, self._flagged, self._documents = listed, flagged, documents
        self.kinds = frozenset(map(WorkloadKind, (*(each.kind for each in listed), *flagged)))

    def check_reach(self, document: Document, findings: Findings) -> None:
        """One folder's file must not start another folder's jobs. Left alone, a moved workload would look deleted."""
        kind = document.body["kind"]
        switches = [each for each in self._listed if each.kind == kind]
        if kind not in self._flagged and not any(each.reaches(document.file) for each in switches):
            cause = f"{switches[0].file} switches {kind} on, but only for its own folder and those below"
            remedy = f'Add the line "{self._line}" to a raysync.yaml beside or above this file, or use .raysyncignore.'
            findings.error(("kind",), cause, remedy)

    def report_left_alone(self, document: Document, findings: Findings) -> None:
        cause = f"{described(document.body)} is left alone: raysync does not manage this kind until it is switched on"
        remedy = f'Add the line "{self._line}" to raysync.yaml, or pass --manage {document.body["kind"]}.'
        findings.warning((), cause, remedy)

    @lazy
    def _line(self) -> str:
        """One line serves the whole source, since a key cannot be given twice."""
        found = [each.body.get("kind") for each in self._documents if isinstance(each.body, dict)]
        wanted = [kind for kind in SWITCHABLE if kind in found or kind in self.kinds]
        return f"{KINDS_KEY}: [{', '.join(wanted)}]"
