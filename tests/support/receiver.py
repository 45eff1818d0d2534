"""A receiver of notifications on the loopback address."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "t0ken-in-the-path"


class LoopbackReceiver:
    """`messages` holds the JSON bodies. While `answering` is clear, requests are taken and get no answer."""

    def __init__(self, status=200):
        self.messages, self.answering = [], threading.Event()
        self.answering.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receiver.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                receiver.answering.wait()
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/{TOKEN}?rto=120"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def titles(self):
        return [each["title"] for each in self.messages]

    def close(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()
