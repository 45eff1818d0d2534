"""Carries a start parameter through Kubernetes' expansion and bash's, so that it arrives as one argument."""

import re
import shlex

BASH = ("/bin/bash", "-c", "--")

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_DOLLAR = re.compile(
    rf"""\\\$ | \$\$
    | \$(?P<bare>{_NAME})
    | \$\{{(?P<braced>{_NAME}(?::?-[\w.,:/@=+-]*)?)\}}
    | \$\((?P<kubernetes>{_NAME})\)""",
    re.VERBOSE | re.ASCII,
)


def unquote(value: str) -> str:
    r"""Takes off the shell quotes that KubeRay has its users put around a value. In the result `\$` is a plain `$`."""
    if match := re.fullmatch(r"\s*'([^']*)'\s*", value):
        # Single quotes stop the shell's variables but not Kubernetes' `$(NAME)`.
        return re.sub(r"\$(?!\()", r"\\$", match[1])
    if match := re.fullmatch(r'\s*"((?:[^"\\]|\\.)*)"\s*', value, re.DOTALL):
        return re.sub(r'\\(["\\`])', r"\1", match[1])
    return value


def word(text: str) -> str:
    """One bash word, in which variables expand and nothing else is special."""
    result, literal, position = "", "", 0
    for match in _DOLLAR.finditer(text):
        literal += text[position : match.start()]
        position = match.end()
        if match.lastgroup is None:
            literal += match[0].removeprefix("\\")
            continue
        variable = match[match.lastgroup]
        if match.lastgroup == "kubernetes":
            # As Kubernetes does, leave the reference as it is when no such variable is set.
            variable += f"-\\$({variable})"
        result += _quote(literal) + f'"${{{variable}}}"'
        literal = ""
    return result + _quote(literal + text[position:])


def _quote(literal: str) -> str:
    return shlex.quote(literal) if literal else ""


def verbatim(text: str) -> str:
    """Escapes `$(NAME)` and `$$`, which the kubelet rewrites in a container's args and env."""
    return re.sub(r"\$(?=[$(])", "$$", text)
