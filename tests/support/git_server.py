import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class GitServer(ThreadingHTTPServer):
    """Serves one repository through `git http-backend`."""

    def __init__(self, repo, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.repo = repo
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}/.git"
        self.account = None
        self.redirect = None
        self.down = False
        # "listing" or "fetch": the step at which the server falls silent.
        self.stall = None
        self.stalled = threading.Event()
        self.release = threading.Event()
        self.offered = []
        self.fetches = []
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))
        self._thread.start()

    def url_with(self, user_info):
        return self.url.replace("://", f"://{user_info}@")

    def close(self):
        self.release.set()
        self.shutdown()
        self.server_close()
        self._thread.join()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        account = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if account:
            server.offered.append(account)
        step = "fetch" if b"want " in body else "listing"
        if server.down:
            self._reply(503)
        elif server.redirect:
            self._reply(302, [("Location", server.redirect + self.path.removeprefix("/.git"))])
        elif server.account and account != server.account:
            self._reply(401, [("WWW-Authenticate", 'Basic realm="git"')])
        elif server.stall == step:
            server.stalled.set()
            server.release.wait()
        else:
            headers, reply = self._backend(body)
            if step == "fetch":
                server.fetches.append(len(reply))
            self._reply(int(headers.pop("Status", "200")[:3]), headers.items(), reply)

    do_POST = do_GET

    def _backend(self, body):
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.repo.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, reply = output.partition(b"\r\n\r\n")
        return dict(line.split(": ", 1) for line in head.decode().splitlines()), reply

    def _reply(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        """Requests are of no interest in a test's output."""
