"""Runs inside the head's Ray container, and prints the dashboard's replies as packed JSON.

It is sent as text, so it uses only the standard library of Python 3.8. It never prints the token.
"""

from __future__ import annotations

import base64
import http.client
import json
import os
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

KUBERNETES_TOKEN = "/var/run/secrets/ray.io/serviceaccount/token"
# The output of pods/exec is bounded, and these are most of a long list.
UNUSED_KEYS = {"summary", "runtime_env", "stats", "actor_id", "task_id", "parent_task_id", "worker_id"}


def find_token() -> str | None:
    """Looks where Ray does, in Ray's order."""
    if os.environ.get("RAY_AUTH_TOKEN"):
        return os.environ["RAY_AUTH_TOKEN"].strip()
    for path in (os.environ.get("RAY_AUTH_TOKEN_PATH"), KUBERNETES_TOKEN, os.path.expanduser("~/.ray/auth_token")):
        if path and os.path.isfile(path):
            with open(path) as file:
                return file.read().strip()
    return None


def get(hosts: list[str], port: int, url: str, seconds: float, headers: dict[str, str]) -> tuple[int, bytes]:
    for host in hosts:
        connection = http.client.HTTPConnection(host, port, timeout=seconds)
        try:
            connection.connect()
        except OSError:
            continue
        connection.request("GET", url, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    raise ConnectionRefusedError


def without_unused(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in UNUSED_KEYS}


def ask(hosts: list[str], port: int, url: str, seconds: float) -> tuple[int | None, Any]:
    """The status and the reply, or None and the kind of error. An error's own text could quote the token."""
    try:
        # A Ray with authentication switched off may refuse a request that carries a token.
        status, body = get(hosts, port, url, seconds, {})
        token = find_token() if status == 401 else None
        if token:
            status, body = get(hosts, port, url, seconds, {"Authorization": f"Bearer {token}"})
        if status != 200:
            return status, http.client.responses.get(status, "")
        return status, json.loads(body, object_hook=without_unused)
    except (OSError, ValueError, http.client.HTTPException) as error:
        return None, type(error).__name__


def main() -> None:
    hosts, port, requests = json.loads(sys.argv[1])
    with ThreadPoolExecutor(len(requests)) as pool:
        replies = list(pool.map(lambda request: ask(hosts, port, *request), requests))
    sys.stdout.write(base64.b64encode(zlib.compress(json.dumps(replies).encode())).decode())


if __name__ == "__main__":
    main()
