"""The real operator with a stand-in for Ray Serve, since the sandbox's pods run nothing."""

from collections import Counter
from contextlib import closing, contextmanager

from tests.support.operator import RealOperator, real_binary
from tests.support.proxy import Proxy, Reply

TRACEBACK = """Deploying app '{name}' failed with exception:
Traceback (most recent call last):
  File "/ray/serve/_private/application_state.py", line 1, in build_serve_application
    app = call_user_app_builder_with_args_if_necessary(import_attr(import_path), args)
ModuleNotFoundError: No module named '{module}'
"""


class FakeServe:
    """Answers every request that the API server would pass on to a pod or a Service.

    An application is deploying when it is first asked about. Then it runs, unless its module is called "missing".
    """

    def __init__(self):
        self.configs = {}  # By cluster, each config that it was given.
        self.looks = Counter()  # By cluster, how often its status was read since the last config.
        self.held = set()  # The services whose applications go on deploying.
        self.refusal = None  # What it answers to any new config.

    def __call__(self, request):
        target, proxied, path = request.path.partition("/proxy/")
        if not proxied:
            return None
        if not path.startswith("api/serve/applications"):
            return Reply(200, "success")
        cluster = target.rpartition("/")[2].removesuffix("-head-svc:dashboard")
        if request.method == "GET":
            return Reply(200, {"applications": self._statuses(cluster)})
        if self.refusal:
            return Reply(400, self.refusal)
        self.configs.setdefault(cluster, []).append(request.body)
        self.looks[cluster] = 0
        return Reply(200, "")

    def _statuses(self, cluster):
        self.looks[cluster] += 1
        is_deploying = self.looks[cluster] == 1 or cluster.rpartition("-")[0] in self.held
        config = self.configs.get(cluster, [{"applications": []}])[-1]
        return {each["name"]: _status(each, is_deploying) for each in config["applications"]}


def _status(application, is_deploying):
    name, module = application["name"], application["import_path"].partition(":")[0]
    if is_deploying:
        return {"status": "DEPLOYING"}
    if module == "missing":
        return {"status": "DEPLOY_FAILED", "message": TRACEBACK.format(name=name, module=module)}
    deployments = {each["name"]: {"status": "HEALTHY"} for each in application.get("deployments", ())}
    return {"status": "RUNNING", "deployments": deployments}


@contextmanager
def operator_with_serve(sandbox, namespace, directory, env=None):
    """Yields the FakeServe that the operator talks to."""
    real_binary()
    with closing(Proxy(sandbox, namespace, directory / "operator-kubeconfig")) as proxy:
        proxy.adds_token = True
        proxy.behind = serve = FakeServe()
        flags = ("-use-kubernetes-proxy", "-reconcile-concurrency=4")
        operator = RealOperator(proxy.kubeconfig, namespace, directory / "operator.log", *flags, env=env)
        try:
            yield serve
        finally:
            operator.stop()


def add_endpoint(kube, namespace, service):
    """The sandbox makes no EndpointSlices, and the operator counts them to call a service ready."""
    name = f"{service}-serve-svc"
    endpoint = {"addresses": ["192.0.2.1"], "conditions": {"ready": True}, "targetRef": {"uid": "a-pod"}}
    body = {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "addressType": "IPv4",
        "endpoints": [endpoint],
    }
    kube.create(body, namespace)
