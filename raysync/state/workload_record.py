"""What raysync last accepted for a RayService or RayJob, kept in a Secret. This is a stored format."""

from dataclasses import dataclass, field

from raysync.document import Json, Revision
from raysync.spec.model import Key, WorkloadKind
from raysync.state.labels import Owner
from raysync.state.record import Request


@dataclass(frozen=True)
class WorkloadRecord:
    kind: WorkloadKind
    key: Key
    owner: Owner
    revision: Revision
    # The canonical manifest that is in force.
    manifest: Json
    # What the rules of its kind remember, such as how a job's run ended. Only they read it.
    memory: Json = field(default_factory=dict)
    blocked: Request | None = None
    # People write these three, as annotations, without the Lease. Each new value of `rerun` asks for one more run.
    approved: str = ""
    paused: str = field(default="", compare=False)
    rerun: str = field(default="", compare=False)
    uid: str = field(default="", compare=False)
    version: int = field(default=0, compare=False)


def workload_record_name(kind: WorkloadKind, key: Key) -> str:
    return f"raysync.{kind.lower()}.{key.namespace}.{key.name}"
