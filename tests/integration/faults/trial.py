"""One change in a namespace of its own, with a proxy in front of raysync and a witness beside it."""

import json
import secrets
import threading
from collections import Counter
from contextlib import ExitStack, closing, suppress

from tests.integration.faults.witness import Pod, Witness
from tests.integration.faults.writes import record_in
from tests.support.kube import KubeError
from tests.support.manifests import as_yaml
from tests.support.proxy import Proxy
from tests.support.ray import FakeRay
from tests.support.stand_in import reconcile

LEASE = "raysync-default"
# The rest is generated, or notes which pods have become ready. A run with nothing else to write leaves that for later.
_RECORDED = ("format", "driver", "target", "rolling", "blocked")


class Trial(ExitStack):
    def __init__(self, sandbox, kube, forker, directory, driver, change):
        super().__init__()
        self.kube, self.forker, self.change, self._driver = kube, forker, change, driver
        self.namespace = f"trial-{secrets.token_hex(4)}"
        self._source = directory / f"{self.namespace}.yaml"
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        with suppress(KubeError):  # The controller may be first.
            kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, self.namespace)
        self.callback(kube.request, "DELETE", f"/api/v1/namespaces/{self.namespace}/pods", {"gracePeriodSeconds": 0})
        self.proxy = self.enter_context(closing(Proxy(sandbox, self.namespace, directory / self.namespace)))
        self.witness = self.enter_context(closing(Witness(sandbox, kube, self.namespace)))
        self.ray = FakeRay(kube, self.namespace)
        if driver == "kuberay":
            stopped = threading.Event()
            operator = threading.Thread(target=self._operate, args=(stopped,), daemon=True)
            operator.start()
            self.callback(operator.join)
            self.callback(stopped.set)

    def prepare(self):
        """Brings up what the change starts from, and notes the resourceVersions before and after that."""
        self.when_empty = self._version()
        if self.change.before:
            self._source.write_text(as_yaml(*self.change.before))
            self.apply(expect=0)
        if self.change.under_tasks:
            self.proxy.behind, self.ray.has_exec = self.ray, True
            self.ray.start_stream(task_seconds=0.5)
        self.when_prepared = self._version()
        self._source.write_text(as_yaml(*self.change.after))
        self.proxy.clear()

    def planned_deletions(self):
        plan = self._run("plan", "-o", "json").json
        groups = [group for cluster in plan["clusters"] for group in cluster["groups"]]
        names = {name for group in groups for name in (*group["replace"], *group["delete"])}
        self.proxy.clear()
        return Counter(pod.kind for pod in map(Pod.of, self.kube.pods(self.namespace)) if pod.name in names)

    def apply(self, intercept=None, expect=None):
        self.proxy.intercept = intercept
        result = self._run("apply", "--yes", "--wait", "--timeout", "60s")
        self.proxy.intercept = None
        assert expect in (None, result.code), f"apply exited with {result.code}\n{result.out}{result.err}"
        return result

    def violations(self):
        return [*self.witness.violations(), *(f"{name} was deleted while Ray had work on it" for name in self.ray.lost)]

    def free_lease(self):
        """In place of the 15 s for which the next run would wait."""
        if self.kube.get("leases", LEASE, self.namespace):
            self.kube.patch("leases", LEASE, self.namespace, {"spec": {"holderIdentity": ""}})

    def state(self):
        """All that two runs of one change must agree on. Generated names and ids are left out."""
        pods, services, records, settings, operated = (
            self.kube.list(kind, self.namespace)
            for kind in ("pods", "services", "secrets", "configmaps", "rayclusters")
        )
        state = {
            "pods": sorted((*pod.kind, pod.ready) for pod in map(Pod.of, pods)),
            "services": {_name(each): (each["spec"]["selector"], each["spec"]["ports"]) for each in services},
            "records": {_name(each): _record(each) for each in records if each["type"] == "raysync.dev/record"},
            "settings": [each["data"] for each in settings if _name(each) == "settings"],
            "rayclusters": {_name(each): each["spec"] for each in operated},
        }
        return json.loads(json.dumps(state).replace(self.namespace, "NAMESPACE"))

    def _run(self, command, *flags):
        words = [command, self._source, "--driver", self._driver, "--app", "default", *self.change.flags, *flags]
        return self.forker.run(words, {"KUBECONFIG": self.proxy.kubeconfig})

    def _version(self):
        return self.kube.request("GET", f"/api/v1/namespaces/{self.namespace}/pods")["metadata"]["resourceVersion"]

    def _operate(self, stopped):
        """The stand-in operator, woken only by news: polling for many trials at once would swamp the API server."""
        seen = None
        while not stopped.wait(0.03):
            news = self.witness.events, [each.status for each in self.proxy.writes() if each.resource == "rayclusters"]
            if news != seen:
                with suppress(KubeError):
                    for cluster in self.kube.list("rayclusters", self.namespace):
                        reconcile(self.kube, cluster)
                    seen = news


def _name(raw):
    return raw["metadata"]["name"]


def _record(secret):
    content = record_in(secret)
    return {key: content[key] for key in _RECORDED}
