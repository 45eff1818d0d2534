"""A chart repository and an OCI registry on loopback, and a chart to put in them."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

CLUSTER = """\
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: {{ .Release.Name }}
spec:
  headGroupSpec:
    rayStartParams: {}
    template: &pod
      metadata:
        labels:
          helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
          {{- range $key, $value := .Values.labels }}
          {{ $key }}: {{ $value }}
          {{- end }}
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.52.0
            envFrom:
              - configMapRef:
                  name: {{ .Release.Name }}-settings
            resources: {limits: {cpu: 1, memory: 1Gi}}
  workerGroupSpecs:
    - groupName: cpu
      replicas: {{ .Values.workers }}
      minReplicas: 0
      maxReplicas: 9
      rayStartParams: {}
      template: *pod
"""
SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  CHART: "{{ .Chart.Version }}"
  {{- if .Values.debug }}
  DEBUG: "1"
  {{- end }}
"""


def packaged(name="ray", version="1.2.3"):
    files = {
        "Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\n",
        "values.yaml": "workers: 1\n",
        "templates/cluster.yaml": CLUSTER,
        "templates/settings.yaml": SETTINGS,
    }
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


class ChartServer:
    """`files` has bytes, an address to redirect to, or a function of the handler. `seen` has each path and login."""

    TOKEN = "a-token-for-pulling"

    def __init__(self, tls=None):
        self.files, self.seen, self.login, self.is_down = {}, [], None, False
        self._index = {}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.charts, self._server.tls = self, tls
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.repository, self.registry = f"{self.url}/charts", f"oci://{self.host}/team"
        self.realm = f"{self.url}/token"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, name="ray", version="1.2.3", **entry):
        archive, file = packaged(name, version), f"{name}-{version}.tgz"
        self.files[f"/charts/{file}"] = archive
        listed = {"name": name, "version": version, "urls": [file], "digest": sha256(archive)}
        self._index.setdefault(name, []).append({"dependencies": [{"version": "9.9.9"}], **listed, **entry})
        self.files["/charts/index.yaml"] = yaml.safe_dump({"apiVersion": "v1", "entries": self._index}).encode()
        return archive

    def push(self, name="ray", version="1.2.3"):
        """Returns the path of the archive."""
        archive = packaged(name, version)
        digest = f"sha256:{sha256(archive)}"
        layers = [
            {"mediaType": "application/vnd.cncf.helm.chart.provenance.v1.prov", "digest": f"sha256:{sha256(b'')}"},
            {"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest},
        ]
        self.files[f"/v2/team/{name}/manifests/{version.replace('+', '_')}"] = json.dumps({"layers": layers}).encode()
        self.files[path := f"/v2/team/{name}/blobs/{digest}"] = archive
        return path

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    def finish_request(self, request, address):
        # A client hangs up if it does not trust this server, or has had enough.
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
            super().finish_request(connection, address)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        charts, path = self.server.charts, self.path.partition("?")[0]
        charts.seen.append((path, given := self.headers.get("Authorization")))
        found, is_registry = charts.files.get(path), path.startswith("/v2/")
        if charts.is_down:
            self.answer(503)
        elif is_registry and given != f"Bearer {charts.TOKEN}":
            self.answer(401, headers={"WWW-Authenticate": f'Bearer realm="{charts.realm}",service="charts"'})
        elif not is_registry and charts.login and given != basic(charts.login):
            self.answer(401)
        elif path == "/token":
            self.answer(200, json.dumps({"token": charts.TOKEN}).encode())
        elif isinstance(found, str):
            self.answer(302, headers={"Location": found})
        elif callable(found):
            found(self)
        else:
            self.answer(404 if found is None else 200, found or b"")

    def answer(self, status, body=b"", headers=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Requests are recorded, so they need not be printed."""
