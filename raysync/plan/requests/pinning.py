"""Plans towards a pinned spec in place of Git's, and decides when the pin ends.

The pin is given the counts and policies that Git has now. Any other edit in Git waits, unless it touches a field that
was rolled back, which ends the pin.
"""

from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from raysync.document import Json, Revision
from raysync.plan.model import Action, ClusterPlan, PinEffect, WorkloadPlan
from raysync.plan.options import Options
from raysync.plan.requests.steps import change_requests
from raysync.plan.steps import MAIN, Stage, Step
from raysync.spec.model import WorkloadKind
from raysync.spec.restorable import differ_beyond_counts, restorable_fields, with_counts_of, worker_groups
from raysync.state.record import spec_digest
from raysync.state.requests import PIN, Pin, Requests
from raysync.text import one_line
from raysync.values import replace

AnyPlan = TypeVar("AnyPlan", ClusterPlan, WorkloadPlan)

_COMPANIONS_STAY = "companions are not rolled back: ConfigMaps, Secrets and the like stay as Git has them"
_NEW_RUN = "a rollback of a job is a new run, unless only its deadlines, retries or clean-up differ"
_EDITS_WAIT = "Git's later edits wait until the rollback ends, except those of counts and policies"


class Pinning(Struct, frozen=True):
    """What a pin means for one round."""

    requests: Requests
    # As it should be stored from now on.
    pin: Pin
    # What to plan towards. None if the pin ends.
    manifest: Json | None
    # With the consent that came with the rollback.
    options: Options
    ends_because: str | None = None
    holds_edits: bool = False

    def shown_in(self, plan: AnyPlan) -> AnyPlan:
        """`plan` with the pin's notes, and with the write that ends the pin or brings it up to date."""
        if self.ends_because and (plan.paused or plan.action is Action.DELETE):
            return plan
        pin = self.pin
        steps: list[Step] = self._steps(plan)
        effect = PinEffect(pin.revision, pin.asked.by, pin.asked.at, self.holds_edits, self.ends_because)
        shown = replace(plan, pin=effect, notes=(*self._notes(plan), *plan.notes), steps=(*plan.steps, *steps))
        return replace(shown, routine=False) if steps and isinstance(shown, ClusterPlan) else shown

    def _notes(self, plan: ClusterPlan | WorkloadPlan) -> list[str]:
        title = revision_title(self.pin.revision)
        if self.ends_because:
            return [f"the rollback to {title} ends: {self.ends_because}"]
        notes = [f"pinned to {title}: rolled back by {one_line(self.pin.asked.by, 200)}", _COMPANIONS_STAY]
        if isinstance(plan, WorkloadPlan) and plan.kind is WorkloadKind.JOB and plan.changed:
            notes.append(_NEW_RUN)
        return [*notes, _EDITS_WAIT] if self.holds_edits else notes

    def _steps(self, plan: ClusterPlan | WorkloadPlan) -> list[Step]:
        if plan.paused:
            return []
        if self.ends_because:
            # Before the record, or after a crash a further commit could bring the pin back into force.
            ending = change_requests(self.requests, {PIN: None})
            return [replace(each, stage=Stage.DISOWN, lane=MAIN) for each in ending]
        is_complete = not plan.blocks and not plan.pending
        pin = replace(self.pin, replace_head=False, interrupt=False) if is_complete else self.pin
        return [] if pin == self.requests.pin else change_requests(self.requests, {PIN: pin})


def pinning_of(
    requests: Requests, in_git: Json | None, recorded: Json | None, options: Options, now: datetime, *, departed: bool
) -> Pinning | None:
    """`in_git` is None if the source lacks it, or cannot be read. None if no pin of this app stands."""
    pin = requests.pin
    if not pin or requests.owner != options.owner:
        return None
    if departed:
        return Pinning(requests, pin, None, options, "it has left the source")
    if in_git and pin.blocked_spec and spec_digest(in_git) == pin.blocked_spec:
        # Git said this already before the rollback, so it is no answer to it.
        pin = replace(pin, replaced=in_git, blocked_spec=None)
    if in_git and (reason := why_git_ends(pin, in_git)):
        return Pinning(requests, pin, None, options, reason)
    manifest = with_counts_of(pin.manifest, in_git or recorded or pin.manifest)
    holds_edits = bool(in_git and pin.replaced and differ_beyond_counts(in_git, pin.replaced))
    consenting = replace(pin, interrupt=False) if _has_later_request(requests, pin, now) else pin
    options = _with_consent(options, consenting, manifest, recorded)
    return Pinning(requests, pin, manifest, options, holds_edits=holds_edits)


def why_git_ends(pin: Pin, in_git: Json) -> str | None:
    """None unless Git now has another value for a field that was rolled back."""
    if not pin.replaced:
        return None
    if not differ_beyond_counts(pin.manifest, in_git):
        return "Git has changed to the spec that is pinned"
    pinned, replaced, now = map(restorable_fields, (pin.manifest, pin.replaced, in_git))
    for path in sorted({*pinned, *replaced}):
        if pinned.get(path) != replaced.get(path) != now.get(path):
            return f"Git has changed {one_line('.'.join(path), 200)}, which was rolled back"
    return None


def revision_title(revision: Revision) -> str:
    if not revision.commit:
        return "an earlier spec"
    return revision.commit[:7] + (" with uncommitted changes" if revision.uncommitted else "")


def _with_consent(options: Options, pin: Pin, manifest: Json, recorded: Json | None) -> Options:
    """Once the pinned spec is recorded, the record itself carries the consent to finish replacing the head."""
    replace_head = pin.replace_head and (not recorded or differ_beyond_counts(recorded, manifest))
    interrupt = pin.interrupt and not _shrinks(pin.manifest, manifest)
    return replace(options, replace_head=options.replace_head or replace_head, interrupt=options.interrupt or interrupt)


def _has_later_request(requests: Requests, pin: Pin, now: datetime) -> bool:
    """Whether a restart, an override or the end of one takes pods that the rollback's plan did not show."""
    since = pin.asked.at
    if any(each.pods and each.asked.at > since for each in requests.restarts):
        return True
    for scale in requests.scales:
        was_cleared = scale.until < scale.asked.at
        if scale.asked.at > since or since < scale.until <= now or was_cleared:
            return True
    return False


def _shrinks(shown: Json, now: Json) -> bool:
    """Whether Git has since asked for fewer pods, which the person who consented did not see."""
    if now["spec"].get("suspend") and not shown["spec"].get("suspend"):
        return True
    for before, after in zip(worker_groups(shown), worker_groups(now), strict=True):
        is_smaller = any(after[field] < before[field] for field in ("replicas", "maxReplicas"))
        if is_smaller or (after.get("suspend") and not before.get("suspend")):
            return True
    return False
