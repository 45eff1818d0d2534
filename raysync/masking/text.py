"""Finds secrets in text by their shape and by the names beside them. Every pattern is bounded, so none is slow."""

import re
from collections.abc import Callable, Iterator

from raysync.masking.names import REFERENCES, names_a_secret

MASK = "***"

Span = tuple[int, int]
Finder = Callable[[str], Iterator[Span]]

_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,100})"
_QUOTE = r"""\\*["']"""
_QUOTED = r"""\\+"(?:(?!\\+").){0,8000}\\+"|"(?:[^"\\]|\\.){0,8000}"|'[^']{0,8000}'"""
_VALUE = re.compile(rf"{_QUOTED}|\[[^\]\n]{{0,2000}}\](?![^\s&;,}}])|[^\s&;,]+", re.DOTALL)
_SHELL_WORD = re.compile(rf"{_QUOTED}|\S+", re.DOTALL)
_VALUE_IN_BRACES = re.compile(rf"{_QUOTED}|[^\n,}}]+", re.DOTALL)
_UNBROKEN_LAST_WORD = re.compile(r"""[^\s"']+(?=[ \t\r]*$)""", re.MULTILINE)

# A match takes up no text, since what looks like one URL's password may hold the next URL.
_URL_CREDENTIALS = re.compile(r"://(?=(?P<login>[^/\s:@]{0,200}:(?P<password>[^\s\"]{0,500})|[^/\s]{1,2000})@)")
# https://host:8443/repo.git@v1 has no password.
_PORT_AND_PATH = re.compile(r"[^/\s:@]+:[0-9]{1,5}/")
_SCHEMES_WITH_REVISIONS = ("http", "https", "oci", "ssh", "git")
_ASSIGNED = re.compile(rf"{_NAME}(?:=|{_QUOTE}\s{{0,40}}:\s{{0,40}})")
_OPTION = re.compile(r"(?<![\w-])--(?P<name>[\w-]{1,100}) +(?=[^\s-])")
_BEARER = re.compile(r"\b(?:Bearer|Authorization: Basic) +([\w.~+/=-]{8,})")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(.*?)(?=-----END|\Z)", re.DOTALL)

# A variable as YAML, JSON or Go prints it, with its name first or last.
_GAP = r"(?:[\s,]|#[^\n]{0,200}\n){1,200}"
_NAME_FIELD = rf"(?:{_QUOTE})?\b[Nn]ame(?:{_QUOTE})? ?: {{0,20}}+(?:{_QUOTE})?(?P<name>[\w.-]{{1,100}})(?:{_QUOTE})?"
_VALUE_FIELD = rf"(?:{_QUOTE})?\b[Vv]alue(?:{_QUOTE})? ?: {{0,20}}+"
_NAME_THEN_VALUE = re.compile(_NAME_FIELD + _GAP + _VALUE_FIELD)
_VALUE_THEN_NAME = re.compile(rf"{_VALUE_FIELD}(?P<value>{_QUOTED}|[^\n,}}]{{1,2000}}+){_GAP}{_NAME_FIELD}")
_BLOCK_VALUE = re.compile(r"^(?P<indent>[ \t]{0,200}(?:- +)?)value: +(?=[|>])", re.MULTILINE)
_NAME_AFTER_BLOCK = re.compile(_GAP + _NAME_FIELD)

_SETTING = re.compile(
    rf"^(?P<indent>[ \t]{{0,200}}(?:-+ +){{0,8}})[\"']?{_NAME}[\"']?(?::(?=\s)|[ \t]+=)[ \t]*", re.MULTILINE
)
_FLOW_SETTING = re.compile(rf"[{{,] ?{_NAME}: +")
_ENV_LINE = re.compile(rf"^[ \t]{{0,200}}(?:export +)?{_NAME}=(?P<value>.+)", re.MULTILINE)


def mask_text(text: str) -> str:
    """Hides credentials in URLs, `password=...` assignments, `--token ...` options and named variables."""
    return hide(text, secrets_in_text(text))


def hide(text: str, spans: Iterator[Span]) -> str:
    parts: list[str] = []
    shown_from = 0
    for start, end in sorted(spans):
        if start >= shown_from and end > start:
            parts += (text[shown_from:start], MASK)
        shown_from = max(shown_from, end) if end > start else shown_from
    return "".join(parts) + text[shown_from:]


def secrets_in_text(text: str) -> Iterator[Span]:
    if ":" in text or "=" in text or " " in text:
        yield from _in_urls(text)
        yield from _assignments(text)
        yield from _variables(text)
        for pattern in (_BEARER, _PRIVATE_KEY):
            yield from (match.span(1) for match in pattern.finditer(text))


def secrets_in_file(text: str) -> Iterator[Span]:
    """For a string of a manifest, which may be a whole file. In a sentence, `token: expired` is no setting."""
    yield from secrets_in_text(text)
    if ":" not in text and "=" not in text:
        return
    for match in _SETTING.finditer(text):
        is_reference = match["name"] in REFERENCES and not _rest_of_line(text, match.end()).strip()
        if not is_reference and match["name"] != "secretName" and _is_secret(match, _rest_of_line(text, match.end())):
            yield match.end(), _end_of_block(text, match.end(), len(match["indent"]))
    for match in _ENV_LINE.finditer(text):
        if len(match["value"].split()) == 1 and _is_secret(match, match["value"]):
            yield match.span("value")
    for match in _FLOW_SETTING.finditer(text):
        value = _VALUE_IN_BRACES.match(text, match.end())
        if value and match["name"] not in REFERENCES and _is_secret(match, value[0]):
            yield value.span()


def secrets_in_env_file(text: str) -> Iterator[Span]:
    """Here a value runs to the end of its line. In a script, a command may follow it."""
    yield from secrets_in_file(text)
    yield from (match.span("value") for match in _ENV_LINE.finditer(text) if _is_secret(match, match["value"]))


def _in_urls(text: str) -> Iterator[Span]:
    for match in _URL_CREDENTIALS.finditer(text):
        if text.endswith(_SCHEMES_WITH_REVISIONS, 0, match.start()) and _PORT_AND_PATH.match(match["login"]):
            continue
        yield match.span("login")
        # Hidden already, but outside text may repeat it alone.
        if match["password"]:
            yield match.span("password")


def _assignments(text: str) -> Iterator[Span]:
    for pattern in (_ASSIGNED, _OPTION):
        hidden_until = 0
        for match in pattern.finditer(text):
            is_signature = match["name"] == "sig" and text[match.start() - 1] in "?&"
            if match.start() < hidden_until or not (is_signature or names_a_secret(match["name"])):
                continue
            value = _VALUE.match(text, match.end())
            if value and (is_signature or _is_secret(match, value[0])):
                yield value.span()
                hidden_until = value.end()
                if pattern is _OPTION:
                    yield (_SHELL_WORD.match(text, match.end()) or value).span()
                # Alone on its line, an unquoted value may hold any punctuation.
                if text[match.start() - 1 : match.start()] in ("", "\n") and "=" in match[0]:
                    whole = _UNBROKEN_LAST_WORD.match(text, match.end())
                    yield (whole or value).span()


def _variables(text: str) -> Iterator[Span]:
    if "alue" not in text:
        return
    for match in _NAME_THEN_VALUE.finditer(text):
        value = _VALUE_IN_BRACES.match(text, match.end())
        if not _is_secret(match, value[0] if value else ""):
            continue
        if value:
            yield value.span()
        line_start = text.rfind("\n", 0, match.end()) + 1
        before = text[line_start : match.end()]
        if before.strip() == "value:":
            yield match.end(), _end_of_block(text, match.end(), before.index("value"))
    for match in _BLOCK_VALUE.finditer(text):
        end = _end_of_block(text, match.end(), len(match["indent"]))
        if (named := _NAME_AFTER_BLOCK.match(text, end)) and _is_secret(named, ""):
            yield match.end(), end
    for match in _VALUE_THEN_NAME.finditer(text):
        if _is_secret(match, match["value"]):
            yield match.span("value")


def _is_secret(match: re.Match[str], value: str) -> bool:
    return names_a_secret(match["name"], value.strip("\\\"'}] \r"))


def _rest_of_line(text: str, start: int) -> str:
    end = text.find("\n", start)
    return text[start:] if end < 0 else text[start:end]


def _end_of_block(text: str, start: int, indent: int) -> int:
    """Where a YAML value ends: it takes in the lines below that are indented more than its key."""
    first = _rest_of_line(text, start)
    end = position = start + len(first)
    while position < len(text):
        line = _rest_of_line(text, position + 1)
        position += 1 + len(line)
        if not line.strip():
            continue
        depth = len(line) - len(line.lstrip())
        # A list may stand at its key's own indentation.
        is_item = depth == indent and not first.strip() and line.lstrip().startswith("- ")
        if depth <= indent and not is_item:
            break
        end = position
    return end
