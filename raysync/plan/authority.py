"""What sync may write. Its command line decides that, and nothing in Git can widen it."""

from raysync.plan.options import Options
from raysync.problems import Problem
from raysync.spec.guarded_kinds import power_of
from raysync.spec.kinds import is_among
from raysync.spec.model import Companion


def outside_namespaces(what: str, file: str) -> Problem:
    return Problem(f"the {what} is in a namespace that sync may not write to", "Add it with --allow-namespace.", file)


def refusal_of(companion: Companion, options: Options) -> Problem | None:
    """None if this run may write the companion. `apply` is limited by its role alone."""
    if not options.continuous and options.namespaces is None:
        return None
    what = f"{companion.kind} {companion.key}"
    if options.namespaces is not None and companion.namespace not in options.namespaces:
        if companion.is_namespace:
            return Problem(f"sync may not write to the {what}", "Add it with --allow-namespace.", companion.file)
        return outside_namespaces(what, companion.file)
    power = power_of(companion.api_version, companion.kind)
    if power and not _is_allowed(companion, options):
        remedy = f"If whoever can push may do that, start sync with --allow-kind {companion.kind}."
        return Problem(f"sync may not apply the {what}, since this kind {power}", remedy, companion.file)
    return None


def may_adopt(companion: Companion, options: Options) -> bool:
    """Sync's --adopt was given for the kinds of its command line. Git must not extend it to sync's own Deployment."""
    return options.adopt and (not options.continuous or not companion.is_listed or _is_allowed(companion, options))


def _is_allowed(companion: Companion, options: Options) -> bool:
    return is_among(companion.api_version, companion.kind, options.allowed_kinds)
