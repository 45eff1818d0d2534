"""The values that a release is given: files, and mappings written in raysync.yaml itself."""

import json
import re
from dataclasses import dataclass, field

from raysync.document import Document, FieldPath
from raysync.problems import Problem, Severity
from raysync.source.budget import Budget, size
from raysync.source.yaml.parsing import parse
from raysync.spec.roles import is_encrypted
from raysync.values import replace

# What `helm get values` prints for a release that was given none. It is not valid YAML.
_NO_VALUES = re.compile(rb"USER-SUPPLIED VALUES:\s+null\s*")
# JSON may hold these as they are. YAML refuses them, or takes them for line breaks.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class GivenValues:
    file: str
    # YAML, as Helm is to read it.
    data: bytes
    # Set for a mapping in raysync.yaml, and knows its lines there.
    inline: Document | None = field(default=None, compare=False)
    # What substitution found. Once that is done, `inline` is set for a file too.
    problems: tuple[Problem, ...] = ()

    def parsed(self, budget: Budget, problems: list[Problem]) -> Document:
        """Adds to `problems` whatever makes these unfit as values, for any chart."""
        problems += self.problems
        if self.inline:
            documents = [self.inline]
        else:
            documents, wrong = parse(self.data, self.file, budget)
            problems += wrong
        document = documents[0] if documents else Document({}, self.file)
        budget.spend(size(document.body), self.file)
        if problem := self._unfit(document, documents[1:]):
            problems.append(problem)
        return document

    def _unfit(self, document: Document, others: list[Document]) -> Problem | None:
        body = document.body
        if not self.data.strip():
            cause = "the file is empty, as a failed export leaves it"
            return document.problem((), cause, "If it is meant to set nothing, write {}.", Severity.WARNING)
        if not isinstance(body, dict):
            return document.problem((), "values must be a mapping", "Start with a key such as head or worker.")
        if is_encrypted(body):
            return document.problem(("sops",), "these values are encrypted with SOPS", "Decrypt them first.")
        if "kind" in body and "apiVersion" in body:
            return document.problem((), "this is a manifest, not Helm values", "Give it as a source instead.")
        if others:
            cause = "values have a second document, which some versions of Helm merge and others ignore"
            return others[0].problem((), cause, "Move it to a file of its own.")
        return None


def file_values(file: str, data: bytes) -> GivenValues:
    return GivenValues(file, b"{}" if _NO_VALUES.fullmatch(data) else data)


def inline_values(settings: Document, place: FieldPath, body: object) -> GivenValues:
    """`body` is the mapping at `place` in `settings`."""
    document = replace(settings, body=body, line_of=lambda path: settings.line_of((*place, *path)))
    return GivenValues(settings.file, as_yaml(body), document)


def as_yaml(body: object) -> bytes:
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(body, ensure_ascii=False)).encode()
