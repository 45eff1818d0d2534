"""Ray's rules for a runtime environment, which a job and each Serve application may have."""

import re
from collections.abc import Collection

from raysync.document import FieldPath, Json
from raysync.spec.checks.placeholders import check_placeholders
from raysync.spec.checks.workload.ray_schema import RUNTIME_ENV, TypeCheck
from raysync.spec.findings import Findings

_SCHEME = re.compile(r"\s*[A-Za-z][-+.\w]*:")
_INSTALLERS = ("pip", "uv", "conda")
# Ray, or the installer that it runs, expands variables in these.
EXPANDED_BY_RAY = ("env_vars", "py_executable", *_INSTALLERS)


def check_job_runtime_env(written: Json, allowed: Collection[str], findings: Findings) -> None:
    environment = TypeCheck(allowed, findings).model(written, RUNTIME_ENV)
    check_runtime_env(environment, (), findings)
    check_placeholders(environment, findings, EXPANDED_BY_RAY)


def check_runtime_env(environment: Json, path: FieldPath, findings: Findings) -> None:
    """Its types have been checked."""
    installers = [key for key in environment if key in _INSTALLERS and environment[key] is not None]
    if len(installers) > 1:
        findings.error((*path, installers[1]), f"cannot be used with {installers[0]}", "Keep one of the two.")
    variables = environment.get("env_vars") or {}
    if not isinstance(variables, dict):
        findings.error((*path, "env_vars"), "must be a mapping", "Write each as NAME: value, without dashes.")
        return
    for name, value in variables.items():
        if not isinstance(value, str):
            findings.error((*path, "env_vars", name), "must be a string", "Put it in quotes.")


def check_code_is_addressed(environment: Json, path: FieldPath, findings: Findings) -> None:
    """For Serve, where nothing uploads a folder as `ray job submit` does."""
    places: list[tuple[FieldPath, object]] = [((*path, "working_dir"), environment.get("working_dir"))]
    places += [((*path, "py_modules", index), each) for index, each in enumerate(environment.get("py_modules") or ())]
    for place, address in places:
        if address is not None and not _SCHEME.match(str(address)):
            remedy = "Give the URL of an archive. For code that is in the pods, set PYTHONPATH in env_vars instead."
            findings.error(place, "Serve takes only a URL here, not a path", remedy)
