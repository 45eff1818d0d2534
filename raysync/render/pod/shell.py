"""Carries a start parameter through Kubernetes' expansion and bash's, so that it arrives as one argument."""

import re
import shlex
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

BASH = ("/bin/bash", "-c", "--")

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_VARIABLE = re.compile(rf"\${_NAME}|\$\{{{_NAME}(?::?-[\w.,:/@=+-]*)?\}}", re.ASCII)
_REFERENCE = re.compile(rf"\$\({_NAME}\)", re.ASCII)
_SPECIAL = re.compile(r"[$`]")
_OPENING = re.compile(r"\$\(|\$\{#?[A-Za-z_]|`")
_CLOSING = {"(": ")", "{": "}", "`": "`", '"': '"', "'": "'"}


class _Role(Enum):
    LITERAL = auto()
    # A backslash and the character that it makes literal.
    ESCAPE = auto()
    VARIABLE = auto()
    # `$(NAME)`, which Kubernetes replaces if the container has that variable.
    REFERENCE = auto()
    # What the shell computes: a command's output, arithmetic, or part of a variable.
    SUBSTITUTION = auto()


class _Piece(NamedTuple):
    role: _Role
    text: str


def unquote(value: str) -> str:
    r"""Takes off the shell quotes that KubeRay has its users put around a value. In the result `\$` is a plain `$`."""
    if match := re.fullmatch(r"\s*'([^']*)'\s*", value):
        return re.sub(rf"\$\(({_NAME})\)|[$`]", _within_single_quotes, match[1])
    if match := re.fullmatch(r'\s*"(.*)"\s*', value, re.DOTALL):
        pieces = list(_pieces(match[1], escapable='$`"\\'))
        if not any(piece.role is _Role.LITERAL and piece.text == '"' for piece in pieces):
            return "".join(piece.text[1] if piece.text in ('\\"', "\\\\") else piece.text for piece in pieces)
    return value


def _within_single_quotes(match: re.Match[str]) -> str:
    """They stop the shell, but not Kubernetes' `$(NAME)`."""
    if not match[1]:
        return f"\\{match[0]}"
    return f"${{{match[1]}-\\{match[0]}}}" if _may_be_a_command(match[1]) else match[0]


def word(text: str, *, substitute: bool = True) -> str:
    """One bash word, in which variables and substitutions expand and nothing else is special.

    Without `substitute`, it is spelt as by the releases that ran no substitution.
    """
    if not _SPECIAL.search(text):
        return _quote(text)
    result, literal = "", ""
    for role, piece in _pieces(text, escapable="$`" if substitute else "$", substitute=substitute):
        if role in (_Role.LITERAL, _Role.ESCAPE):
            literal += piece[1] if role is _Role.ESCAPE else piece
            continue
        if role is _Role.VARIABLE:
            piece = f"${{{piece.strip('${}')}}}"
        elif role is _Role.REFERENCE:
            # With no such variable, Kubernetes leaves the reference as it is, and the shell then runs it.
            name = piece[2:-1]
            escape = "" if substitute and _may_be_a_command(name) else "\\"
            piece = f"${{{name}-{escape}{piece}}}"
        result += f'{_quote(literal)}"{piece}"'
        literal = ""
    return result + _quote(literal)


def has_substitution(value: str) -> bool:
    """Whether the shell computes any part of a start parameter."""
    if not _SPECIAL.search(value):
        return False
    # As the value is written, since taking off single quotes respells a reference.
    pieces = () if value.lstrip().startswith("'") and unquote(value) != value else _pieces(value)
    return any(
        role is _Role.SUBSTITUTION or (role is _Role.REFERENCE and _may_be_a_command(text[2:-1]))
        for role, text in pieces
    )


def without_substitutions(text: str) -> str:
    return "".join(piece.text for piece in _pieces(text) if piece.role is not _Role.SUBSTITUTION)


def verbatim(text: str) -> str:
    """Escapes `$(NAME)` and `$$`, which the kubelet rewrites in a container's args and env."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def _may_be_a_command(name: str) -> bool:
    """`$(hostname)` is one, and `$(POD_IP)` is a variable that may be missing."""
    return name.islower()


def _quote(literal: str) -> str:
    return shlex.quote(literal) if literal else ""


def _pieces(text: str, escapable: str = "$`", substitute: bool = True) -> Iterator[_Piece]:
    start = 0
    while start < len(text):
        piece = _piece_at(text, start, escapable, substitute)
        yield piece
        start += len(piece.text)


def _piece_at(text: str, start: int, escapable: str, substitute: bool) -> _Piece:
    pair = text[start : start + 2]
    if pair[0] not in "\\$`":
        return _Piece(_Role.LITERAL, pair[0])
    if pair == "$$":
        return _Piece(_Role.LITERAL, pair)
    if len(pair) == 2 and pair[0] == "\\" and pair[1] in escapable:
        return _Piece(_Role.ESCAPE, pair)
    for role, pattern in ((_Role.VARIABLE, _VARIABLE), (_Role.REFERENCE, _REFERENCE)):
        if match := pattern.match(text, start):
            return _Piece(role, match[0])
    if substitute and _OPENING.match(text, start) and (end := _end_of_substitution(text, start)):
        return _Piece(_Role.SUBSTITUTION, text[start:end])
    return _Piece(_Role.LITERAL, pair[0])


def _end_of_substitution(text: str, start: int) -> int | None:
    """None if it is never closed. A bracket within quotes closes nothing."""
    position = start + 1 if text[start] == "$" else start
    awaited = [_CLOSING[text[position]]]
    while awaited and (position := position + 1) < len(text):
        character, closing = text[position], awaited[-1]
        if character == closing:
            awaited.pop()
        elif character == "\\" and closing != "'":
            position += 1
        elif closing in "'`":
            continue
        elif text[position : position + 2] in ("$(", "${"):
            position += 1
            awaited.append(_CLOSING[text[position]])
        elif character == "`" or (closing != '"' and character in "\"'") or (character, closing) == ("(", ")"):
            awaited.append(_CLOSING[character])
    return None if awaited else position + 1
