"""JSON to and from bytes. Hashes do not come through here: their encoding must never change with a library."""

import threading
from collections.abc import Callable
from typing import Any

import msgspec

_CONVERTING = threading.Lock()


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=_plain_text)


def encode_indented(value: object) -> bytes:
    """For a file or a terminal, so it ends with a newline."""
    return msgspec.json.format(encode(value), indent=2) + b"\n"


def decode(data: bytes) -> Any:
    """Raises ValueError for anything that is not JSON."""
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def convert(value: object, shape: Any, other_types: Callable[[type, Any], Any] | None = None) -> Any:
    """`msgspec.convert`, for any thread. msgspec 0.19 crashes if one thread uses a type that another is preparing."""
    with _CONVERTING:
        return msgspec.convert(value, shape, dec_hook=other_types)  # noqa: TID251


def is_valid(data: bytes) -> bool:
    """Builds no values, so it takes no memory."""
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _plain_text(value: object) -> str:
    if isinstance(value, str):
        return "".join(value)  # msgspec takes no subclass of str.
    raise NotImplementedError(f"{type(value).__name__} is not JSON")
