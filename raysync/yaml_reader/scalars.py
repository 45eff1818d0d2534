"""What an unquoted scalar means to Kubernetes, whose YAML library follows neither YAML 1.1 nor 1.2 exactly."""

import base64
import math
import re
import struct

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_NUMBER_START = frozenset("+-.0123456789")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[1-9][0-9]{0,19}|(0[0-7]*))|0b([-+][01]+)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAG_TYPES: dict[str, tuple[type, ...]] = {
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "null": (type(None),),
}


def plain(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    return _number(text) if text[0] in _NUMBER_START else text


def tagged(text: str, tag: str) -> Scalar:
    """Raises ValueError if the text does not fit its tag. Unknown tags give strings, as they do in kubectl."""
    name = tag.removeprefix(_STANDARD_TAG)
    if name == "binary":
        return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
    if name not in _TAG_TYPES:
        return text
    value = plain(text)
    if type(value) not in _TAG_TYPES[name]:
        raise ValueError(name)
    return value


def json_number(number: float) -> int | float:
    """JSON has one kind of number, so `1e2` reaches the API server as the integer 100."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def key_text(key: str | int | float) -> str:
    if isinstance(key, bool):
        return "true" if key else "false"
    return _float_key(key) if isinstance(key, float) else str(key)


def _number(text: str) -> Scalar:
    if text[0] == "." and re.search(r"(?<![0-9])_|_(?![0-9])", text):
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        value = int(match[2], 2) if match[2] else int(digits, 8 if match[1] else 0)
        if -(2**63) <= value < 2**63:
            return value
        if 0 < value < 2**64:
            return float(value)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def _float_key(number: float) -> str:
    """The shortest text that gives the same 32-bit float, in Go's notation."""
    if math.isnan(number):
        return ".nan"
    if abs(number) > 3.4028235e38:
        return ".inf" if number > 0 else "-.inf"
    single = struct.pack("f", number)
    candidates = (f"{struct.unpack('f', single)[0]:.{places}e}" for places in range(9))
    text = next(text for text in candidates if abs(float(text)) <= 3.4028235e38 and _same(text, single))
    return f"{float(text):.9g}" if -4 <= int(text.partition("e")[2]) < 6 else text


def _same(text: str, single: bytes) -> bool:
    return struct.pack("f", float(text)) == single
