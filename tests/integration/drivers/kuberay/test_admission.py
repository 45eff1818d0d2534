"""What a mutating webhook or the operator itself does to the RayCluster is not drift, whoever wrote it last."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from raysync.sandbox.flags import TLS_KEY
from tests.support.kuberay import create_by_hand, live, lost
from tests.support.manifests import cluster, group
from tests.support.waiting import eventually

MIRROR = "mirror.example.com/"


class Mirroring(BaseHTTPRequestHandler):
    """Changes one value of each template, and adds another."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        spec = request["object"]["spec"]
        for each in (spec["headGroupSpec"], *spec.get("workerGroupSpecs", ())):
            pod = each["template"]["spec"]
            pod["containers"][0]["image"] = MIRROR + pod["containers"][0]["image"].removeprefix(MIRROR)
            pod["enableServiceLinks"] = False
        patch = base64.b64encode(json.dumps([{"op": "replace", "path": "/spec", "value": spec}]).encode()).decode()
        review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def webhook(sandbox, kube, namespace):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirroring)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sandbox.ca_file, sandbox.directory / TLS_KEY)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    authority = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
    rule = {"apiGroups": ["ray.io"], "apiVersions": ["v1"], "resources": ["rayclusters"]}
    hook = {
        "name": "mirror.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    kube.create(kind | {"metadata": {"name": namespace}, "webhooks": [hook]})
    trial = f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters?dryRun=All"
    eventually(lambda: MIRROR in str(kube.request("POST", trial, cluster())))
    yield
    kube.delete("mutatingwebhookconfigurations", namespace)
    server.shutdown()
    server.server_close()


def elastic(**pod):
    workers = group(replicas=1, fields={"maxReplicas": 8}, **pod)
    return cluster(workers, enableInTreeAutoscaling=True, gcsFaultToleranceOptions={"redisAddress": "redis:6379"})


def scale(app, replicas):
    patch = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas}]
    app.kube.patch("rayclusters", "ray", app.namespace, patch)
    app.wait_ready(replicas + 1)


def test_sync_is_quiet_beside_a_webhook_the_autoscaler_and_the_operators_finalizer(webhook, app, sync, proxy):
    app.up(elastic(memory="1.5Gi"))
    sync.push(elastic(memory="1.5Gi"))
    proxy.clear()
    sync.leader([sync.start()])
    scale(app, 2)
    before = app.uids()
    scale(app, 3)

    assert not app.planned()["changed"]
    assert [each for each in proxy.writes() if each.resource != "secrets"] == []
    assert lost(app, before) == []


def test_what_a_webhook_did_restarts_nothing_on_adoption_and_hides_no_edit(webhook, app, kube, namespace):
    create_by_hand(kube, elastic(), namespace)
    app.wait_ready(2)
    before, workers, spec = app.uids(), sorted(app.uids("workers")), live(app)["spec"]
    assert app.up(elastic(), flags=["--adopt"]) == before
    assert live(app)["spec"] == spec

    app.up(elastic(memory="2Gi"))
    assert lost(app, before) == workers
    assert not app.planned()["changed"]
