"""The server's side of pods/exec: a WebSocket that carries a command's output and exit status. No I/O."""

import base64
import hashlib
import json
from typing import NamedTuple

from raysync.document import Json

# RFC 6455 fixes this.
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_WHOLE_BINARY_MESSAGE = 0x82


class Output(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    code: int = 0


def handshake(key: str) -> bytes:
    """The answer to a request with this Sec-WebSocket-Key."""
    accept = hashlib.sha1((key + _WEBSOCKET_GUID).encode(), usedforsecurity=False).digest()
    lines = ["HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: websocket"]
    lines += [f"Sec-WebSocket-Accept: {base64.b64encode(accept).decode()}", "Sec-WebSocket-Protocol: v4.channel.k8s.io"]
    return "\r\n".join([*lines, "", ""]).encode()


def frames_of(output: Output) -> bytes:
    status: Json = {"status": "Success"}
    if output.code:
        causes = [{"reason": "ExitCode", "message": str(output.code)}]
        status = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": causes}}
    channels = enumerate((output.stdout, output.stderr, json.dumps(status)), start=1)
    return b"".join(frame(bytes([number]) + text.encode()) for number, text in channels)


def frame(payload: bytes, first_byte: int = _WHOLE_BINARY_MESSAGE) -> bytes:
    if len(payload) < 126:
        return bytes([first_byte, len(payload)]) + payload
    if len(payload) < 1 << 16:
        return bytes([first_byte, 126]) + len(payload).to_bytes(2) + payload
    return bytes([first_byte, 127]) + len(payload).to_bytes(8) + payload
