"""Writes the file of `plan --out`, and reads that of `apply --plan`."""

import os
import tempfile
from pathlib import Path

from raysync.plan.model import Plan
from raysync.plan.saved import SavedPlan, dump_plan, load_plan
from raysync.problems import Failure
from raysync.spec.model import Desired
from raysync.state.target import ClusterIdentity


def read_plan(file: str) -> SavedPlan:
    try:
        return load_plan(Path(file).read_bytes(), file)
    except OSError as error:
        raise Failure(f"cannot read the plan {file}: {error.strerror}", "Check --plan.") from None


def write_plan(plan: Plan, desired: Desired, made_for: ClusterIdentity | None, file: str) -> None:
    """Through a new file, which only its owner can read whatever the mode of the one that it replaces."""
    try:
        if os.path.exists(file) and not os.path.isfile(file):
            raise Failure(f"cannot write the plan to {file}: it is not a regular file", "Check --out.")
        with tempfile.TemporaryDirectory(dir=Path(file).parent, prefix=".raysync-") as folder:
            draft = Path(folder) / "plan"
            draft.touch(0o600)
            draft.write_bytes(dump_plan(plan, desired, made_for))
            draft.replace(file)
    except OSError as error:
        raise Failure(f"cannot write the plan to {file}: {error.strerror}", "Check --out.") from None
