"""The few requests that the sandbox makes of its own API server."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import urllib3

Json = dict[str, Any]


class ApiError(Exception):
    """A refusal, or with status 0, no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, url: str, token: str, ca_file: Path) -> None:
        self._pool = urllib3.connection_from_url(url, ca_certs=str(ca_file), maxsize=8, retries=False, timeout=30)
        self._headers = {"Authorization": f"Bearer {token}"}

    def request(self, method: str, path: str, body: Json | None = None) -> bytes:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = self._pool.urlopen(
                method,
                path,
                body=None if body is None else orjson.dumps(body),
                headers={**self._headers, "Content-Type": content_type},
            )
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, str(error)) from error
        if response.status >= 300:
            raise ApiError(response.status, response.data.decode(errors="replace"))
        return response.data

    def get(self, path: str) -> Json:
        found: Json = orjson.loads(self.request("GET", path))
        return found

    def watch(self, path: str) -> Iterator[Json]:
        try:
            response = self._pool.urlopen("GET", path, headers=self._headers, preload_content=False, timeout=None)
            with response:
                if response.status >= 300:
                    raise ApiError(response.status, "the watch was refused")
                for line in response:
                    yield orjson.loads(line)
        except (urllib3.exceptions.HTTPError, orjson.JSONDecodeError) as error:
            raise ApiError(0, str(error)) from error

    def close(self) -> None:
        self._pool.close()
