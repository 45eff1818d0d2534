"""A real validating webhook on loopback, which the sandbox's API server calls for one namespace."""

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
        self.server.called.set()
        refusal = None if request["name"] == "probe" else self.server.judge(request)
        review["response"] = {"uid": request["uid"], "allowed": not refusal, "status": {"message": refusal or ""}}
        body = json.dumps(review).encode()
        with suppress(OSError):  # The API server has given up on a slow answer.
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)


@contextmanager
def judging_creates(sandbox, kube, namespace, resource, judge):
    """`judge` is given each AdmissionRequest, and returns why it is refused, or None."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Reviewer)
    server.judge, server.called = judge, threading.Event()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sandbox.ca_file, sandbox.directory / TLS_KEY)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    authority = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    hook = {
        "name": "judge.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule | {"resources": [resource, "configmaps"]}],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    kube.create(kind | {"metadata": {"name": namespace}, "webhooks": [hook]})
    try:
        trial = f"/api/v1/namespaces/{namespace}/configmaps?dryRun=All"
        eventually(lambda: kube.request("POST", trial, _PROBE) and server.called.is_set())
        yield
    finally:
        kube.delete("validatingwebhookconfigurations", namespace)
        server.shutdown()
        server.server_close()
