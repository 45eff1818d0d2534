"""The kinds that `kinds:` in a raysync.yaml, or --manage, can switch on."""

from raysync.problems import Problem
from raysync.spec.canonical_form import KIND
from raysync.spec.findings import either, nearest, quoted
from raysync.spec.model import WorkloadKind

KINDS_KEY = "kinds"
SWITCHABLE = tuple(kind.value for kind in WorkloadKind)


def switchable_kind(name: str) -> str | Problem:
    """The kind as Kubernetes spells it, whatever the letter case of `name`, or why it cannot be switched on."""
    for kind in SWITCHABLE:
        if kind.lower() == name.lower():
            return kind
    if name.lower() == KIND.lower():
        return Problem(f"{KIND}s are always managed", "Leave it out.")
    if guess := nearest(name, SWITCHABLE, 0.8):
        return Problem(f"{quoted(name)} is not a kind that can be switched on", f'Did you mean "{guess}"?')
    remedy = f"Use {either(SWITCHABLE)}. To apply objects of another kind, pass --include-kind."
    return Problem(f"{quoted(name)} is not a kind that can be switched on", remedy)
