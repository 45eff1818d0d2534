"""Reads a list page by page. The server prepares the next page while this one is parsed."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from raysync.document import Json
from raysync.kube.errors import ApiError

T = TypeVar("T")

# Built-in kinds have the token before their items.
_EARLY_TOKEN = re.compile(rb'\{"kind":"\w+",[^{]*"metadata":\{"resourceVersion":"\d+","continue":"([\w=-]+)"')
_RESTARTS = 3


def collect_pages(
    fetch: Callable[[str], bytes], parse: Callable[[bytes], Json], convert: Callable[[Json], T]
) -> tuple[list[T], str]:
    """Starts again if a continue token expires."""
    restarts = 0
    while True:
        first = fetch("")
        try:
            return _from(first, fetch, parse, convert)
        except ApiError as error:
            restarts += 1
            if error.status != 410 or restarts > _RESTARTS:
                raise


def _from(
    data: bytes, fetch: Callable[[str], bytes], parse: Callable[[bytes], Json], convert: Callable[[Json], T]
) -> tuple[list[T], str]:
    items: list[T] = []
    with ThreadPoolExecutor(1) as ahead:
        while True:
            if following := (early := _EARLY_TOKEN.match(data)) and ahead.submit(fetch, early[1].decode()):
                time.sleep(0.001)  # Parsing keeps the interpreter to itself, so the request must be out first.
            page = parse(data)
            items += map(convert, page.pop("items", None) or ())
            if not (token := page["metadata"].get("continue", "")):
                return items, page["metadata"]["resourceVersion"]
            data = following.result() if following else fetch(token)
