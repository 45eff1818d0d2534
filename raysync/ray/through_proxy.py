"""Reads the dashboard through the API server's pod proxy."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import quote

from raysync import json_codec
from raysync.kube.client import Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.ray.queries import Answers, NoAnswer, NotPermitted, NotReached, NoWayToAsk, Query, refusal
from raysync.state.kinds import POD
from raysync.state.pod import Pod


class ProxyReader:
    def __init__(self, client: Client, head: Pod, port: int, token: str | None) -> None:
        self._client, self._head = client, head
        self._root = f"{POD.path(head.cluster.namespace)}/{quote(head.name)}:{port}/proxy"
        # The API server consumes `Authorization` itself.
        self._headers = {"X-Ray-Authorization": f"Bearer {token}"} if token else {}

    def read(self, queries: Sequence[Query], seconds: float) -> Answers:
        with ThreadPoolExecutor(len(queries)) as pool:
            return Answers(dict(zip(queries, pool.map(partial(self._get, seconds), queries), strict=True)))

    def _get(self, seconds: float, query: Query) -> Any:
        timeout = seconds * query.patience
        try:
            body = self._client.request(
                "GET",
                self._root + query.path,
                query=dict(query.parameters),
                headers=self._headers,
                timeout=timeout,
                attempts=1,
                to_pod=True,
            )
            return json_codec.decode(body)
        except ApiError as error:
            return self._meaning_of(error)
        except Unreachable:
            return NotReached(f"the connection failed, or was silent for {timeout:.0f} s")
        except ValueError:
            return NoAnswer("its reply is not in the form of Ray's API")

    def _meaning_of(self, error: ApiError) -> NoAnswer:
        if error.denied:
            return NotPermitted(f"no permission to get pods/proxy in namespace {self._head.cluster.namespace}")
        if error.from_kubernetes and error.says("address not allowed"):
            return NoWayToAsk(f"the API server does not proxy to the head's address {self._head.ip}")
        return refusal(error.status, error.message)
