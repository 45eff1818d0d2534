"""An HTTP, HTTPS or SOCKS 5 proxy. Whatever it is asked for, it connects to one port of this machine."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress


class ForwardProxy:
    """`asked_for` has the host of each connection that it let through. `login` is a user and a password, or None."""

    def __init__(self, scheme, upstream_port, login=None, tls=None):
        self.scheme, self.upstream_port, self.login, self.tls = scheme, upstream_port, login, tls
        self.asked_for = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.address = f"127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        self.proxy, self.unsent = self.server.proxy, b""
        with suppress(OSError):  # Either side hung up.
            if self.proxy.scheme == "https":
                self.request = self.proxy.tls.wrap_socket(self.request, server_side=True)
            with self.request:
                if host := self.greet_socks() if self.proxy.scheme == "socks5" else self.greet_http():
                    self.proxy.asked_for.append(host)
                    self.relay()

    def greet_http(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self.take(1)
        login = self.proxy.login
        if login and b"Proxy-Authorization: Basic " + base64.b64encode(":".join(login).encode()) not in head:
            self.request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return None
        method, target = head.decode().split()[:2]
        if method == "CONNECT":
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            self.unsent = head
        return target.removeprefix("http://").partition(":")[0]

    def greet_socks(self):
        self.take(1)
        self.take_counted()
        self.request.sendall(b"\x05\x02" if self.proxy.login else b"\x05\x00")
        if self.proxy.login:
            self.take(1)
            is_right = (self.take_counted().decode(), self.take_counted().decode()) == self.proxy.login
            self.request.sendall(b"\x01\x00" if is_right else b"\x01\x01")
            if not is_right:
                return None
        is_name = self.take(4)[3] == 3
        host = self.take_counted().decode() if is_name else socket.inet_ntoa(self.take(4))
        self.take(2)
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return host

    def take(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.request.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    def take_counted(self):
        return self.take(self.take(1)[0])

    def relay(self):
        with socket.create_connection(("127.0.0.1", self.proxy.upstream_port)) as upstream:
            upstream.sendall(self.unsent)
            other = {self.request: upstream, upstream: self.request}
            while True:
                for ready in select.select(list(other), [], [])[0]:
                    if not (data := ready.recv(1 << 16)):
                        return
                    other[ready].sendall(data)
