"""Stands in for Ray's dashboard behind the pod proxy, since the sandbox's pods run nothing."""

from tests.support.proxy import Reply


class FakeRay:
    """Use as `proxy.intercept = ray`. The end-to-end tests check the same answers against a real Ray."""

    def __init__(self, kube, namespace):
        self._kube, self._namespace = kube, namespace
        self.actors = {}  # Class names, by pod name.
        self.jobs = []  # Submission ids.
        self.failure = None  # What the proxy does instead of answering.

    def __call__(self, request):
        _, proxied, path = request.path.partition("/proxy/")
        if not proxied:
            return None
        if self.failure:
            return self.failure
        if path == "api/jobs/":
            jobs = [{"submission_id": job, "status": "RUNNING", "entrypoint": "python train.py"} for job in self.jobs]
            return Reply(200, jobs)
        rows = []
        if path == "api/v0/nodes":
            pods = self._kube.pods(self._namespace, "ray.io/cluster")
            rows = [{"node_id": pod["metadata"]["name"], "node_ip": pod["status"].get("podIP")} for pod in pods]
        elif path == "api/v0/actors" and request.query["filter_values"] == "ALIVE":
            rows = [{"node_id": pod, "class_name": name} for pod, name in self.actors.items()]
        return Reply(200, {"result": True, "msg": "", "data": {"result": {"result": rows}}})
