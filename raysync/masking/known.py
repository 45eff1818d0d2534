"""The secret values that this process has come across, so that they are hidden wherever outside text repeats them.

A webhook's refusal or a pod's log can quote a password with no name beside it. There is one list for the process,
since such text arrives on many paths, and a value that is secret on one is secret on all.
"""

import base64
import json
import re
import threading
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any
from urllib.parse import quote

from raysync.masking.manifests import secrets_in
from raysync.masking.text import Span, hide, secrets_in_text

_MOST_VALUES = 50_000
_SHORTEST = 4
# A shorter value is hidden only where it stands as a word of its own.
_UNMISTAKABLE = 8
_SHORTEST_LINE = 20
_LONGEST = 4096
# Go's JSON has these besides the usual ones, and most webhooks are written in Go.
_GO_ESCAPES = str.maketrans({"&": r"\u0026", "<": r"\u003c", ">": r"\u003e"})
# A Secret often holds these beside its password. Hiding them would garble messages about things of the same name.
_HARMLESS_KEY = re.compile(r"(?:^|[-_.])(?:user|username|host|port|database|namespace|region|bucket)$", re.IGNORECASE)


class _KnownSecrets:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Most runs never show outside text, so a manifest is searched only once some is to be shown.
        self._unsearched: dict[Hashable, dict[str, Any]] = {}
        # An ordered set, from which the longest unseen value goes first.
        self._values: dict[str, None] = {}

    def add(self, value: str) -> None:
        with self._lock:
            self._add(value)

    def add_manifest(self, place: Hashable, manifest: dict[str, Any]) -> None:
        with self._lock:
            earlier = self._unsearched.get(place)
            # Pods of the earlier version still run, and may print its values.
            if earlier is not None and earlier != manifest:
                self._search(earlier)
            self._unsearched[place] = manifest

    def spans_in(self, text: str) -> list[Span]:
        with self._lock:
            while self._unsearched:
                self._search(self._unsearched.popitem()[1])
            present = [value for value in self._values if value in text]
        return [match.span() for value in present for match in re.finditer(_pattern_for(value), text)]

    def clear(self) -> None:
        with self._lock:
            self._unsearched.clear()
            self._values.clear()

    def _search(self, manifest: dict[str, Any]) -> None:
        for value in _data_of(manifest) if manifest.get("kind") == "Secret" else secrets_in(manifest):
            self._add(value)

    def _add(self, value: str) -> None:
        for spelling in _spellings(value.strip()):
            if _SHORTEST <= len(spelling) <= _LONGEST and spelling.lower() not in ("true", "false", "none", "null"):
                self._values.pop(spelling, None)
                self._values[spelling] = None
        while len(self._values) > _MOST_VALUES:
            del self._values[next(iter(self._values))]


_KNOWN = _KnownSecrets()


def remember_secret(value: str) -> None:
    _KNOWN.add(value)


def remember_secrets_in(place: Hashable, manifest: dict[str, Any]) -> None:
    """`place` is the same for each version of one manifest."""
    _KNOWN.add_manifest(place, manifest)


def forget_secrets() -> None:
    _KNOWN.clear()


def mask_outside_text(text: str) -> str:
    """For what a server, a webhook, Ray or a pod says. Call it before the text is cut or its spaces are changed."""
    return hide(text, chain(_KNOWN.spans_in(text), secrets_in_text(text)))


def _data_of(secret: dict[str, Any]) -> Iterator[str]:
    data = dict(secret.get("stringData") or {})
    for key, encoded in (secret.get("data") or {}).items():
        yield str(encoded)
        with suppress(ValueError, TypeError):
            data.setdefault(key, base64.b64decode(encoded).decode())
    yield from secrets_in(data)
    for key, value in data.items():
        if not _HARMLESS_KEY.search(key):
            yield str(value)
            yield base64.b64encode(str(value).encode(errors="replace")).decode()


def _spellings(value: str) -> Iterator[str]:
    yield value
    yield json.dumps(value)[1:-1]
    yield json.dumps(value, ensure_ascii=False)[1:-1].translate(_GO_ESCAPES)
    yield quote(value, safe="", errors="replace")
    if "\n" in value:
        yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= _SHORTEST_LINE)


def _pattern_for(value: str) -> str:
    escaped = re.escape(value)
    return escaped if len(value) >= _UNMISTAKABLE else rf"(?<![^\W_]){escaped}(?![^\W_])"
