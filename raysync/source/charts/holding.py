"""Keeps a Ray workload from being pruned while a chart has it in a form that is not applied."""

from raysync.document import Document, PruneHold
from raysync.problems import Problem


def hold_for(document: Document, why: Problem) -> PruneHold | None:
    """None unless the document is a Ray workload with a name."""
    match document.body:
        case {"apiVersion": str(version), "kind": str(), "metadata": {"name": str(name)} as metadata}:
            if version.startswith("ray.io/"):
                namespace = metadata.get("namespace")
                namespaces = frozenset([str(namespace)] if namespace else [])
                return PruneHold(Problem(why.cause, why.remedy), namespaces, name)
    return None
