"""Runs the series of edits against the real operator.

`python -m tests.integration.drivers.rayjob.recorder` writes what it observes to tests/fixtures/rayjob-edits.json.
"""

import json
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.app import App
from tests.support.cli import Raysync
from tests.support.control_plane import started_control_plane
from tests.support.job_dashboard import operator_with_dashboard
from tests.support.job_series import RECORDING, promise, series
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE

_STATUS_FIELDS = ("jobDeploymentStatus", "jobStatus", "reason")
_AT_REST = {"RUNNING": "Running", "SUCCEEDED": "Complete", "FAILED": "Failed"}


def run_series(app, dashboard):
    """Yields each turn's promises and observations."""
    first, turns = series()
    app.write(*first).apply(*MANAGE)
    _at_rest(app, dashboard)
    for edits in turns:
        names = [each.manifest["metadata"]["name"] for each in edits]
        live = _at_rest(app, dashboard)
        for name, edit in zip(names, edits, strict=True):
            if edit.ends_as and _is_running(live[name]):
                dashboard.of(name)[-1].status = edit.ends_as
        before = _at_rest(app, dashboard)
        counts = {name: len(dashboard.of(name)) for name in names}
        applied = app.write(*(each.manifest for each in edits)).apply(*MANAGE, "--interrupt", "-o", "json").json
        planned = {each["name"]: each for each in applied["workloads"]}
        after = _at_rest(app, dashboard)
        promises = [promise(planned[name], edit.manifest) for name, edit in zip(names, edits, strict=True)]
        submissions = {name: len(dashboard.of(name)) - counts[name] for name in names}
        pairs = zip(names, edits, strict=True)
        yield promises, [_observation(edit, before[name], after[name], submissions[name]) for name, edit in pairs]


def _observation(edit, before, after, submissions):
    goes_on = after["status"].get("jobId") == before["status"].get("jobId")
    return {
        "edit": edit.name,
        "status": {name: before["status"][name] for name in _STATUS_FIELDS if name in before["status"]},
        "observed": {
            "submissions": submissions,
            "replaced": after["metadata"]["uid"] != before["metadata"]["uid"],
            "ended_work": _is_running(before) and not goes_on,
        },
    }


def _is_running(rayjob):
    return rayjob["status"]["jobDeploymentStatus"] == "Running"


def _at_rest(app, dashboard):
    """The RayJobs by name, once the operator has nothing left to do for any."""

    def rests(rayjob):
        status = rayjob.get("status", {})
        deployment = status.get("jobDeploymentStatus")
        if rayjob["spec"].get("suspend"):
            return deployment in ("Suspended", "Complete", "Failed")
        submitted = next((each for each in dashboard.submissions if each.id == status.get("jobId")), None)
        return submitted and (status.get("jobStatus"), deployment) == (submitted.status, _AT_REST[submitted.status])

    def look():
        live = {each["metadata"]["name"]: each for each in app.kube.list("rayjobs", app.namespace)}
        restless = [name for name, each in live.items() if not rests(each)]
        for name in restless:
            # Any edit brings the operator's next look forward, which otherwise comes every three seconds.
            app.kube.patch("rayjobs", name, app.namespace, {"metadata": {"annotations": {"nudge": str(time.time())}}})
        time.sleep(0.5 if restless else 0)
        return None if restless else live

    return eventually(look, 120)


def _record():
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sandbox, kube = stack.enter_context(started_control_plane(with_crds=True))
        dashboard = stack.enter_context(operator_with_dashboard(sandbox, "default", directory))
        app = App(stack.enter_context(closing(Raysync(sandbox.kubeconfig, directory))), kube, "default", directory)
        turns = [",\n".join(map(json.dumps, observations)) for _, observations in run_series(app, dashboard)]
    RECORDING.write_text("[[\n" + "\n],[\n".join(turns) + "\n]]\n")


if __name__ == "__main__":
    _record()
