"""A Kubernetes watch that shares no code with raysync."""

import http.client
import json
import socket
import ssl
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit


class Watch:
    """Calls `take(change, object)` for each event after `version`, from a thread of its own."""

    def __init__(self, sandbox, path, version, take):
        self._sandbox, self._path, self._version, self._take = sandbox, path, version, take
        self._socket, self._closed = None, False
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    @property
    def is_alive(self):
        return self._thread.is_alive()

    def close(self):
        self._closed = True
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _follow(self):
        tls = ssl.create_default_context(cafile=self._sandbox.ca_file)
        while not self._closed:
            connection = http.client.HTTPSConnection(urlsplit(self._sandbox.url).netloc, context=tls)
            with suppress(OSError, http.client.HTTPException):
                path = f"{self._path}?watch=1&resourceVersion={self._version}"
                connection.request("GET", path, headers={"Authorization": f"Bearer {self._sandbox.token}"})
                self._socket = connection.sock
                if not self._closed:
                    self._read(connection.getresponse())
            connection.close()

    def _read(self, response):
        # The server says this until its cache of a new CRD's objects has started.
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            time.sleep(0.2)
            return
        assert response.status == HTTPStatus.OK, response.read()
        for line in response:
            if line.endswith(b"\n"):
                event = json.loads(line)
                self._version = event["object"]["metadata"]["resourceVersion"]
                self._take(event["type"], event["object"])
