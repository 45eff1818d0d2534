"""Reads the dashboard from inside the head, through pods/exec. Ray's token stays in the pod."""

import base64
import zlib
from collections.abc import Sequence
from importlib import resources
from typing import Any
from urllib.parse import urlencode

from raysync import json_codec
from raysync.kube.client import Client
from raysync.kube.exec import ExecFailed, ExecUnavailable, exec_in_pod
from raysync.ray.queries import Answers, NoAnswer, NotReached, NoWayToAsk, Query, refusal
from raysync.spec.model import Key
from raysync.state.pod import Pod

# For Python to start in a busy container.
_START_SECONDS = 4.0


class ExecReader:
    def __init__(self, client: Client, head: Pod, port: int) -> None:
        self._client, self._head, self._port = client, head, port
        self._script = resources.files("raysync.ray").joinpath("head_script.py").read_text()

    def read(self, queries: Sequence[Query], seconds: float) -> Answers:
        hosts = [host for host in ("127.0.0.1", "::1", self._head.ip) if host]
        requests = [[f"{each.path}?{urlencode(each.parameters)}", seconds * each.patience] for each in queries]
        output = self._run(json_codec.encode([hosts, self._port, requests]).decode(), seconds + _START_SECONDS)
        try:
            replies = json_codec.decode(zlib.decompress(base64.b64decode(output)))
        except (ValueError, zlib.error):
            raise NoAnswer("the command that reads the dashboard printed something else") from None
        return Answers({query: self._reply(*reply) for query, reply in zip(queries, replies, strict=True)})

    def _run(self, argument: str, seconds: float) -> str:
        head = self._head
        # -I and -S keep the image's packages and working directory out, which is faster too.
        argv = ["python3", "-I", "-S", "-c", self._script, argument]
        try:
            result = exec_in_pod(
                self._client, Key(head.cluster.namespace, head.name), head.ray_container, argv, timeout=seconds
            )
        except ExecUnavailable as error:
            raise NoWayToAsk(error.reason) from None
        except ExecFailed as error:
            raise NotReached(error.reason) from None
        if result.code:
            last_line = result.stderr.strip().rpartition("\n")[2]
            raise NoAnswer(f"the command that reads the dashboard exited with {result.code}: {last_line}")
        return result.stdout

    def _reply(self, status: int | None, content: Any) -> Any:
        if status is None:
            return NotReached(f"port {self._port} gave no answer inside the head ({content})")
        return content if status == 200 else refusal(status, content)
