"""The one home of secret masking. Values are masked before they enter a plan, a problem or a log."""

import re
from typing import Any

MASK = "***"

_SECRET_WORD = r"passw|passphrase|pwd|secret|token|credential|(?:api|access|private|account|license|auth)[-_]?key"
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}|(?:^|[-_.])(?:key|pass|auth|authorization|dsn|pat)$", re.IGNORECASE)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_ASSIGNMENT = re.compile(
    rf"""((?:{_SECRET_WORD}|[?&]sig)[\w.-]{{0,40}}(?:=|\\?["']\s*:\s*))(\\?"[^"]*"|'[^']*'|[^\s&;,]+)""", re.IGNORECASE
)
_OPTION = re.compile(rf"""(--[\w-]{{0,40}}(?:{_SECRET_WORD})[\w-]{{0,40}} +)("[^"]*"|'[^']*'|[^\s-]\S*)""", re.I)
# A line of a configuration file that a manifest embeds.
_SETTING = re.compile(rf"^([ \t-]*[\w.-]{{0,40}}(?:{_SECRET_WORD})[\w.-]{{0,40}}(?::| +=) +)\S.*", re.I | re.MULTILINE)
_BEARER = re.compile(r"(\b(?:Bearer|Authorization: Basic) +)[\w.~+/=-]{8,}")
# These name a Secret or describe a token; they do not hold one.
_REFERENCES = frozenset(
    {
        "key",
        "secretName",
        "secret",
        "secretRef",
        "secretKeyRef",
        "imagePullSecrets",
        "secrets",
        "serviceAccountToken",
        "valueFrom",
    }
)


def is_secret_name(name: str) -> bool:
    return name not in _REFERENCES and bool(_SECRET_NAME.search(name))


def mask_text(text: str) -> str:
    """Hides credentials in URLs, `password=...` assignments and `--token ...` options."""
    text = _URL_CREDENTIALS.sub(f"{MASK}@", text)
    for pattern in (_ASSIGNMENT, _OPTION, _BEARER):
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def mask_all(value: Any) -> Any:
    """For a Secret's data, where no key's name makes a value harmless."""
    return {key: mask_all(item) for key, item in value.items()} if isinstance(value, dict) else MASK


def mask_value(value: Any, secret: bool = False) -> Any:
    """A copy of part of a manifest with its secrets hidden. `secret` says that the part is itself one."""
    if isinstance(value, dict):
        named_secret = isinstance(value.get("name"), str) and is_secret_name(value["name"])
        return {
            key: mask_value(
                item,
                (key == "secret" and isinstance(item, str))
                or (key not in _REFERENCES and (secret or is_secret_name(key) or (named_secret and key == "value"))),
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            mask_value(item, secret or _is_secret_option(before))
            for before, item in zip([None, *value], value, strict=False)
        ]
    if secret and value is not None and not isinstance(value, bool):
        return MASK
    return mask_text(_SETTING.sub(rf"\1{MASK}", value)) if isinstance(value, str) else value


def _is_secret_option(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("--") and "=" not in word and is_secret_name(word)
