"""JSON to and from bytes. Hashes do not come through here: their encoding must never change with a library."""

from typing import Any

import msgspec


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
