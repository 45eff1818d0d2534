"""A member of the fleet at a glance: how it is, whether the last commit has reached it, and why not."""

from enum import StrEnum

from msgspec import Struct

from raysync.health.app import AppHealth, SyncPresence
from raysync.health.fleet import Member
from raysync.health.model import Cause, Health, WorkloadHealth
from raysync.plan.model import APPROVABLE
from raysync.state.app_state import AppState, Keeper, Phase, Verdict
from raysync.state.labels import Owner
from raysync.state.rayjob import Outcome


class Look(StrEnum):
    """Each has a colour and an icon of its own."""

    GOOD = "good"
    MOVING = "moving"
    HELD = "held"
    BAD = "bad"
    QUIET = "quiet"


class Shelf(StrEnum):
    """How the fleet page sorts its members, in order. These are the values of `state` in its address."""

    ATTENTION = "attention"
    CHANGING = "changing"
    HEALTHY = "healthy"
    RESTING = "resting"


# By the word for a health, a commit's verdict, a history entry's outcome or a Serve status.
_WORDS = {
    Look.GOOD: ("ready", "serving", "running", "succeeded", "live", "applied", "healthy"),
    Look.MOVING: ("progressing", "queued", "rolling", "deploying", "updating", "upscaling", "downscaling"),
    Look.HELD: ("blocked", "paused"),
    Look.BAD: ("degraded", "failed", "unknown", "rejected", "unhealthy", "deploy_failed"),
}
_LOOKS = {word: look for look, words in _WORDS.items() for word in words}


def look_of(word: str) -> Look:
    return _LOOKS.get(word.lower(), Look.QUIET)


class Summary(Struct, frozen=True):
    member: Member
    shelf: Shelf
    # How the latest commit has fared here. None if nothing has followed it.
    change: Verdict | None
    why: str

    @property
    def order(self) -> tuple[int, bool, str, str]:
        is_broken = look_of(self.member.health.state) is Look.BAD
        return list(Shelf).index(self.shelf), not is_broken, *self.member.ref.key


def summarize(member: Member, app: AppHealth | None = None) -> Summary:
    phase, state = _phase(member), app.state if app else None
    if state and state.kept_by is Keeper.APPLY and _is_out_of_date(phase, member.health, state):
        phase = None
    change = Verdict(phase) if phase else None
    if state and state.seen and state.seen.verdict is Verdict.REJECTED:
        # What is live there is an earlier commit. The app's card asks for attention, once for all of its members.
        change = Verdict.REJECTED
    return Summary(member, _shelf(member.health, phase), change, _why(member, phase))


def follows_git(app: AppHealth | None) -> bool:
    """Whether the commit that the app has read last can be taken for the latest in Git."""
    return bool(app and app.sync is SyncPresence.RUNNING and app.state and not app.state.unreachable_since)


def causes_in(health: Health | WorkloadHealth) -> list[Cause]:
    """Faults first."""
    causes = health.causes if isinstance(health, Health) else health.all_causes
    return sorted(causes, key=lambda each: not each.is_fault)


def has_ended_badly(health: Health | WorkloadHealth) -> bool:
    run = health.run if isinstance(health, WorkloadHealth) else None
    return bool(run and run.outcome not in (None, Outcome.SUCCEEDED))


def _phase(member: Member) -> Phase | None:
    if member.health.blocked and not member.health.approved:
        return Phase.BLOCKED
    return member.standing.phase if member.standing else None


def _is_out_of_date(phase: Phase | None, health: Health | WorkloadHealth, state: AppState) -> bool:
    """An apply writes the app's state once, as it ends. The next may be under way, or the last may not have waited."""
    is_moving = look_of(health.state) is Look.MOVING or any(not each.is_fault for each in causes_in(health))
    if phase is Phase.LIVE and is_moving:
        return bool(health.revision and state.seen and not state.seen.contains(health.revision.commit))
    return phase is Phase.ROLLING and not is_moving


def _shelf(health: Health | WorkloadHealth, phase: Phase | None) -> Shelf:
    look = look_of(health.state)
    if look is Look.BAD or phase in (Phase.BLOCKED, Phase.FAILED) or health.paused:
        return Shelf.ATTENTION
    if look is Look.MOVING or phase is Phase.ROLLING:
        return Shelf.CHANGING
    return Shelf.RESTING if health.state in ("suspended", "succeeded") else Shelf.HEALTHY


def _why(member: Member, phase: Phase | None) -> str:
    health, standing, causes = member.health, member.standing, causes_in(member.health)
    if causes and causes[0].is_fault:
        return causes[0].headline
    if health.paused:
        return "paused, so commits do not reach it"
    if health.blocked:
        return f"approved: {health.blocked.summary}" if health.approved else blocked_text(health)
    if causes:
        return causes[0].headline
    return standing.reason if standing and phase not in (None, Phase.LIVE) else ""


def blocked_text(health: Health | WorkloadHealth) -> str:
    assert health.blocked
    return f"needs consent to {health.blocked.summary}" if can_be_approved(health) else health.blocked.summary


def can_be_approved(health: Health | WorkloadHealth) -> bool:
    return bool(health.blocked and health.blocked.code in APPROVABLE)


def can_be_adopted(member: Member, owner: Owner) -> bool:
    """The app's state has no code for this, only the remedy that planning gave."""
    command = f"raysync approve {member.ref.full_name} --app {owner.app} --state-namespace {owner.state_namespace}"
    return bool(member.standing and not member.health.blocked and member.standing.reason.endswith(command))
