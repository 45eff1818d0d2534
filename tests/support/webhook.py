"""A real admission webhook on loopback, which the sandbox's API server calls for one namespace."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from raysync.sandbox.flags import TLS_KEY
from tests.support.waiting import eventually

_PROBE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}


class _Reviewer(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        review["response"] = {"uid": request["uid"], **self.server.respond(request)}
        body = json.dumps(review).encode()
        with suppress(OSError):  # The API server has given up on a slow answer.
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)


@contextmanager
def admission_webhook(sandbox, kube, namespace, kind, respond, **settings):
    """`kind` is Mutating or Validating. `respond` is given each AdmissionRequest, and returns the response's fields."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Reviewer)
    server.respond = respond
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sandbox.ca_file, sandbox.directory / TLS_KEY)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    authority = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
    hook = {
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        **settings,
    }
    configuration = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{kind}WebhookConfiguration"}
    kube.create(configuration | {"metadata": {"name": namespace}, "webhooks": [hook]})
    try:
        yield
    finally:
        kube.delete(f"{kind.lower()}webhookconfigurations", namespace)
        server.shutdown()
        server.server_close()


@contextmanager
def judging_creates(sandbox, kube, namespace, resource, judge):
    """`judge` is given each AdmissionRequest, and returns why it is refused, or None."""
    called = threading.Event()

    def respond(request):
        called.set()
        refusal = None if request["name"] == "probe" else judge(request)
        return {"allowed": not refusal, "status": {"message": refusal or ""}}

    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource, "configmaps"]}
    settings = {"name": "judge.example.com", "timeoutSeconds": 30, "rules": [rule]}
    with admission_webhook(sandbox, kube, namespace, "Validating", respond, **settings):
        trial = f"/api/v1/namespaces/{namespace}/configmaps?dryRun=All"
        eventually(lambda: kube.request("POST", trial, _PROBE) and called.is_set())
        yield
