"""Stands in for Ray's job API, for the real operator and for raysync. Use it as `proxy.behind`."""

from contextlib import closing, contextmanager
from dataclasses import dataclass

from tests.support.operator import RealOperator, real_binary
from tests.support.proxy import Proxy, Reply


@dataclass
class Submission:
    id: str
    entrypoint: str
    status: str = "RUNNING"

    @property
    def job(self):
        """The operator adds five random characters to the RayJob's name."""
        return self.id.rpartition("-")[0]


class JobDashboard:
    """A submitted job runs until a test ends it, or ends at once with the status `ends_as`."""

    def __init__(self, ends_as=None):
        self.submissions, self.ends_as = [], ends_as

    def of(self, job):
        return [each for each in self.submissions if each.job == job]

    def __call__(self, request):
        _, is_for_a_job, path = request.path.partition("/proxy/api/jobs/")
        if not is_for_a_job:
            return None
        if request.method == "POST" and not path:
            identifier = request.body["submission_id"]
            self.submissions.append(Submission(identifier, request.body["entrypoint"], self.ends_as or "RUNNING"))
            return Reply(200, {"job_id": identifier, "submission_id": identifier})
        identifier, _, verb = path.partition("/")
        found = next((each for each in self.submissions if each.id == identifier), None)
        if not found:
            return Reply(404, "no such job")
        if verb == "logs":
            return Reply(200, {"logs": f"ran {found.entrypoint}\n"})
        if verb == "stop":
            found.status = "STOPPED" if found.status == "RUNNING" else found.status
            return Reply(200, {"stopped": True})
        message = "exit code 1" if found.status == "FAILED" else ""
        return Reply(200, {"submission_id": identifier, "status": found.status, "message": message})


@contextmanager
def operator_with_dashboard(sandbox, namespace, directory):
    """Yields the JobDashboard that the real operator talks to."""
    real_binary()
    with closing(Proxy(sandbox, namespace, directory / "operator-kubeconfig")) as proxy:
        proxy.adds_token, proxy.behind = True, JobDashboard()
        flags = ("-use-kubernetes-proxy", "-reconcile-concurrency=4")
        operator = RealOperator(proxy.kubeconfig, namespace, directory / "operator.log", *flags)
        try:
            yield proxy.behind
        finally:
            operator.stop()
