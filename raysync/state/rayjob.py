"""A live RayJob's status, and the run that its record remembers. The run and the annotations are a stored format."""

from dataclasses import dataclass, fields
from enum import StrEnum

from raysync.document import Json
from raysync.masking import mask_outside_text
from raysync.text import one_line

# On a RayJob: `DIGEST/ID` of the run that it is.
RUN = "raysync.dev/run"
# On a RayJob that raysync has suspended, and may therefore resume. Its value is a Hold.
HELD = "raysync.dev/held"

_SELECTOR_KEY = "ray.io/cluster"
_INTERRUPTS = " interrupts "
_MESSAGE_LENGTH = 600


class Hold(StrEnum):
    BEFORE_START = "before-start"
    AFTER_START = "after-start"


class Deployment(StrEnum):
    """The operator's `jobDeploymentStatus`."""

    NEW = ""
    INITIALIZING = "Initializing"
    # In InteractiveMode, for someone to submit a job and set `jobId`.
    WAITING = "Waiting"
    RUNNING = "Running"
    RETRYING = "Retrying"
    SUSPENDING = "Suspending"
    SUSPENDED = "Suspended"
    COMPLETE = "Complete"
    FAILED = "Failed"
    VALIDATION_FAILED = "ValidationFailed"


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    # Through Ray, or by deleting the RayJob.
    STOPPED = "stopped"
    # The operator's validation refused it.
    INVALID = "invalid"
    # It vanished while nobody watched.
    UNKNOWN = "unknown"


class Phase(StrEnum):
    # It is created suspended, so it cannot have run, and may be created again.
    HELD = "held"
    # It is created so that it can start at once, and raysync has not seen it yet. It is never created twice.
    INTENDED = "intended"
    RELEASED = "released"
    ENDED = "ended"


@dataclass(frozen=True, slots=True)
class JobStatus:
    """What a live RayJob says. Its message is masked."""

    # A Deployment, or the word of a newer operator.
    deployment: str
    # Ray's own: PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED; "" before it is submitted.
    ray_status: str
    reason: str
    message: str
    job_id: str
    cluster_name: str
    started: str
    ended: str
    failed_attempts: int
    # `spec.suspend`, whoever set it.
    suspend: bool
    # Whether anything may be running for it now.
    active: bool

    @property
    def outcome(self) -> Outcome | None:
        """None until the operator is done with it. A failed attempt that is retried is no outcome."""
        if self.deployment == Deployment.COMPLETE:
            return Outcome.STOPPED if self.ray_status == "STOPPED" else Outcome.SUCCEEDED
        if self.deployment == Deployment.FAILED:
            return Outcome.FAILED
        return Outcome.INVALID if self.deployment == Deployment.VALIDATION_FAILED else None


def job_status(rayjob: Json) -> JobStatus:
    status, spec = rayjob.get("status") or {}, rayjob.get("spec") or {}
    return JobStatus(
        deployment=status.get("jobDeploymentStatus", ""),
        ray_status=status.get("jobStatus", ""),
        reason=status.get("reason", ""),
        message=_shortened(status.get("message", "")),
        job_id=status.get("jobId", ""),
        cluster_name=status.get("rayClusterName", ""),
        started=status.get("startTime") or "",
        ended=status.get("endTime") or "",
        failed_attempts=status.get("failed") or 0,
        suspend=bool(spec.get("suspend")),
        active=_is_active(spec, status),
    )


def selected_cluster(rayjob: Json) -> str | None:
    """The name of the RayCluster that a job runs on, if it has none of its own."""
    return ((rayjob.get("spec") or {}).get("clusterSelector") or {}).get(_SELECTOR_KEY) or None


def _shortened(message: str) -> str:
    """Ray puts the end of the log after its first sentence, and the cause is usually in the last line."""
    line = one_line(mask_outside_text(message))
    half = _MESSAGE_LENGTH // 2
    return line if len(line) <= _MESSAGE_LENGTH else f"{line[:half]} ... {line[-half:]}"


def _is_active(spec: Json, status: Json) -> bool:
    deployment = status.get("jobDeploymentStatus", "")
    if deployment == Deployment.INITIALIZING:
        # The operator submits once the cluster is ready. A sidecar does not wait for that.
        return spec.get("submissionMode") == "SidecarMode" and not spec.get("suspend")
    if deployment == Deployment.VALIDATION_FAILED:
        # After an invalid edit the operator no longer follows a job, and Ray goes on with it.
        return status.get("jobStatus") in ("PENDING", "RUNNING")
    at_rest = (Deployment.NEW, Deployment.SUSPENDING, Deployment.SUSPENDED, Deployment.COMPLETE, Deployment.FAILED)
    return deployment not in at_rest


@dataclass(frozen=True, slots=True)
class Rerun:
    """A request for one more run, as the record's annotation holds it. Any text is one, if it is new."""

    id: str
    # The UID of the unfinished RayJob that may be stopped for it.
    interrupts: str | None = None

    @property
    def text(self) -> str:
        return f"{self.id}{_INTERRUPTS}{self.interrupts}" if self.interrupts else self.id

    @classmethod
    def read(cls, text: str) -> "Rerun | None":
        identifier, _, uid = text.partition(_INTERRUPTS)
        return cls(identifier, uid or None) if identifier else None


@dataclass(frozen=True, slots=True)
class Run:
    """The latest run of a job. It outlives the RayJob."""

    # Of the fields that say what runs.
    digest: str
    # Random. It is on the RayJob from its creation, when there is no UID to record yet.
    id: str
    phase: Phase
    # The id of the Rerun that this run answers.
    rerun: str = ""
    # A digest of the fields that can change in place, as they were when it was created.
    settings: str = ""
    uid: str = ""
    outcome: Outcome | None = None
    reason: str = ""
    message: str = ""
    started: str = ""
    ended: str = ""
    job_id: str = ""
    cluster_name: str = ""
    # It was adopted, and was not made from the spec that Git had then.
    differs: bool = False

    @property
    def mark(self) -> str:
        return f"{self.digest}/{self.id}"

    def stored(self) -> Json:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: str(value) if isinstance(value, StrEnum) else value for name, value in values.items() if value}


def has_unfinished_rerun(annotation: str, memory: Json) -> bool:
    """Whether `raysync rerun` has asked for a run that has yet to start or to end."""
    asked, run = Rerun.read(annotation), run_in(memory)
    return asked is not None and not (run and run.rerun == asked.id and run.outcome)


def run_in(memory: Json) -> Run | None:
    """What cannot be understood reads as a run with an unknown outcome, so that damage starts nothing."""
    if "run" not in memory:
        return None
    stored = memory["run"] if isinstance(memory["run"], dict) else {}
    texts = {each.name: str(stored.get(each.name, "")) for each in fields(Run) if each.type is str}
    try:
        phase = Phase(stored["phase"])
        outcome = Outcome(stored["outcome"]) if phase is Phase.ENDED else None
    except (KeyError, ValueError):
        phase, outcome = Phase.ENDED, Outcome.UNKNOWN
    return Run(**texts, phase=phase, outcome=outcome, differs=bool(stored.get("differs")))
