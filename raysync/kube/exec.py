"""Runs a command in a pod's container, over the pods/exec WebSocket.

The client's own pool opens the connection, so TLS, credentials and proxy are those of every other request. A command
that was given up on is not stopped: Kubernetes has no way to do that.
"""

import base64
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import urllib3
from msgspec import Struct

from raysync import json_codec
from raysync.kube.client import Client, Guard
from raysync.kube.errors import ApiError, Unreachable
from raysync.masking import mask_outside_text
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state.kinds import POD
from raysync.text import one_line

MAX_OUTPUT_BYTES = 1 << 20
# With v5 the API server accepts the connection before it has tried the kubelet, and reports failures less clearly.
_PROTOCOL = "v4.channel.k8s.io"
# The first byte of each message.
_STDOUT, _STDERR, _STATUS = b"\x01", b"\x02", b"\x03"
# A webhook's and a ValidatingAdmissionPolicy's words. They choose their own status, by default 400 and 422.
_DENIED_BY_ADMISSION = ("denied the request", "denied request")
_NO_WAY_TO_KUBELET = ("error dialing backend", "no preferred addresses found", "address not allowed", "x509:")
_KUBELET_MAY_ANSWER_LATER = ("timeout", "timed out", "deadline exceeded", "No agent available", "reset by peer", "EOF")


class ExecResult(Struct, frozen=True):
    code: int
    stdout: str
    stderr: str


class ExecFailed(Failure):
    """The command did not run, or its end was not seen. Another try may work."""

    def __init__(self, reason: str) -> None:
        self.reason = one_line(mask_outside_text(reason), 300)
        super().__init__(self.reason)


class ExecUnavailable(ExecFailed):
    """The command did not run, and will not until somebody changes the cluster."""


def exec_in_pod(
    client: Client, pod_key: Key, container: str, argv: Sequence[str], *, timeout: float, guard: Guard | None = None
) -> ExecResult:
    """Raises ExecFailed, or LeaseLost before anything is sent. Connecting and running may each take `timeout`."""
    query: dict[str, str | list[str]] = {"container": container, "command": list(argv), "stdout": "1", "stderr": "1"}
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        "Sec-WebSocket-Protocol": _PROTOCOL,
    }
    try:
        with client.upgrade(f"{POD.path(*pod_key)}/exec", query, headers, guard, timeout) as response:
            return _collect(_Socket(response, timeout).messages(), argv[0])
    except ApiError as error:
        raise _why_refused(error, pod_key) from None
    except Unreachable:
        raise ExecFailed("the connection for pods/exec failed, or was silent for too long") from None


def _why_refused(error: ApiError, pod_key: Key) -> ExecFailed:
    said = error.message or f"status {error.status}"
    if error.denied:
        return ExecUnavailable(f"no permission to get and create pods/exec in namespace {pod_key.namespace}")
    if error.status == 403 or error.says(*_DENIED_BY_ADMISSION):
        return ExecUnavailable(f"pods/exec is forbidden: {said}")
    if error.says(*_NO_WAY_TO_KUBELET) and not error.says(*_KUBELET_MAY_ANSWER_LATER):
        return ExecUnavailable(f"the API server cannot reach the pod's kubelet: {said}")
    if error.status < 400 or error.status in (405, 426, 501) or error.says("Upgrade request required"):
        return ExecUnavailable(f"pods/exec needs a WebSocket, which something on the way does not pass on: {said}")
    return ExecFailed(f"pods/exec failed: {said}")


def _collect(messages: Iterator[bytes], program: str) -> ExecResult:
    output = {_STDOUT: bytearray(), _STDERR: bytearray()}
    for message in messages:
        channel, data = message[:1], message[1:]
        if channel in output:
            output[channel] += data
        elif channel == _STATUS and data:
            stdout, stderr = (output[each].decode(errors="replace") for each in (_STDOUT, _STDERR))
            return ExecResult(_exit_code(data, program), stdout, stderr)
    raise ExecFailed("the connection closed before the command had ended")


def _exit_code(data: bytes, program: str) -> int:
    try:
        status = json_codec.decode(data)
        if status["status"] == "Success":
            return 0
        if status.get("reason") == "NonZeroExitCode":
            [code] = (cause["message"] for cause in status["details"]["causes"] if cause["reason"] == "ExitCode")
            return int(code)
        said = str(status["message"])
    except (ValueError, KeyError, TypeError):
        raise ExecFailed("the answer to pods/exec is not in the form that Kubernetes uses") from None
    if "executable file not found" in said or f"stat {program}: no such file" in said:
        raise ExecUnavailable(f"the container has no `{program}`")
    raise ExecFailed(f"pods/exec failed: {said}")


class _Socket:
    """The reading side of an open WebSocket, bounded in time and size."""

    def __init__(self, response: urllib3.BaseHTTPResponse, seconds: float) -> None:
        opened: Any = response
        self._socket = opened.connection.sock
        # The first frames may have arrived with the headers, and then only this reader has them.
        self._reader = opened._original_response.fp
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._received = 0

    def messages(self) -> Iterator[bytes]:
        from websocket import ABNF, WebSocketException, frame_buffer

        frames, message = frame_buffer(self._read, skip_utf8_validation=True), b""
        while True:
            try:
                frame: Any = frames.recv_frame()
            except WebSocketException as error:
                raise ExecFailed(f"the answer to pods/exec is not a WebSocket stream: {error}") from None
            if frame.opcode == ABNF.OPCODE_CLOSE:
                return
            if frame.opcode == ABNF.OPCODE_PING:
                self._socket.sendall(ABNF.create_frame(frame.data, ABNF.OPCODE_PONG).format())
            elif frame.opcode != ABNF.OPCODE_PONG:
                message += frame.data
                if frame.fin:
                    yield message
                    message = b""

    def _read(self, size: int) -> bytes:
        too_slow = ExecFailed(f"the command did not end within {self._seconds:g} s")
        if (left := self._deadline - time.monotonic()) <= 0:
            raise too_slow
        self._socket.settimeout(left)
        try:
            data: bytes = self._reader.read1(size)
        except TimeoutError:
            raise too_slow from None
        if not data:
            raise ExecFailed("the connection closed before the command had ended")
        self._received += len(data)
        if self._received > MAX_OUTPUT_BYTES:
            raise ExecFailed(f"the command printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
        return data
