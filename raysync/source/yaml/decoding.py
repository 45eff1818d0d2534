"""Bytes -> text that a YAML parser reads as kubectl would read the bytes, with every line where it was."""

import codecs
import json
import re

from raysync.yaml_reader.builder import Refused

_SPACE = re.compile(r"[ \t\r\n]*")
# What JSON allows and YAML rejects or reads otherwise. An escaped backslash is matched only to step over it.
_NOT_YAML = re.compile(
    r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u[dD][89a-fA-F]..|[\t\x7f-\x9f\u2028\u2029\ufffe\uffff]"
)
# Windows tools start each file with a mark, and joining such files leaves one at the start of each document.
_INNER_MARK = re.compile(r"^(---[ \t]*\r?\n)?\ufeff", re.MULTILINE)


def decode(data: bytes) -> str:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Refused(line, f"the text is not valid {encoding.upper()}", "Save the file as UTF-8.") from None
    if "\ufeff" in text:
        text = _INNER_MARK.sub(r"\1", text)
    return _json_as_yaml(text) if text.lstrip().startswith("{") else text


def _json_as_yaml(text: str) -> str:
    """Turns one or more JSON values into YAML documents. Anything else is returned as it came."""
    decoder = json.JSONDecoder(parse_int=str)
    documents = []
    start = 0
    try:
        while start < len(text):
            end = _after_space(text, decoder.raw_decode(text, _after_space(text, start))[1])
            documents.append(_NOT_YAML.sub(_as_yaml, text[start:end]).rstrip(" "))
            start = end
    except (ValueError, RecursionError):
        return text
    return "".join(f"--- {document}" + ("" if document.endswith("\n") else "\n") for document in documents)


def _after_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _as_yaml(match: re.Match[str]) -> str:
    found = match[0]
    if found == "\\\\":
        return found
    if found == "\t":
        return " "
    code = ord(found if len(found) == 1 else json.loads(f'"{found}"'))
    return "\\ufffd" if 0xD800 <= code <= 0xDFFF else f"\\U{code:08x}"
