"""Hides the secrets in a manifest, by the names of its fields and variables and by what its strings hold."""

from collections.abc import Callable
from typing import Any

from raysync.masking.names import REFERENCES, names_a_secret
from raysync.masking.text import MASK, Finder, hide, secrets_in_env_file, secrets_in_file

_ENV_FILES = (".env", ".properties", ".ini", ".conf", ".cfg")


def mask_all(value: Any) -> Any:
    """For a Secret's data, where no key's name makes a value harmless."""
    return {key: mask_all(item) for key, item in value.items()} if isinstance(value, dict) else MASK


def mask_value(value: Any) -> Any:
    """A copy of part of a manifest with its secrets hidden."""
    return _Masking(lambda _secret: None).copy(value)


def secrets_in(value: Any) -> list[str]:
    """What `mask_value` would hide."""
    found: list[str] = []
    _Masking(found.append).copy(value)
    return found


class _Masking:
    def __init__(self, on_secret: Callable[[str], None]) -> None:
        self._on_secret = on_secret

    def copy(self, value: Any, is_secret: bool = False, find: Finder = secrets_in_file) -> Any:
        if isinstance(value, dict):
            return {
                key: self.copy(item, _is_secret_field(value, key, is_secret), _finder_for(key))
                for key, item in value.items()
            }
        if isinstance(value, list):
            pairs = zip([None, *value], value, strict=False)
            return [self.copy(item, is_secret or _is_secret_option(before, item)) for before, item in pairs]
        if is_secret and value is not None and not isinstance(value, bool):
            self._on_secret(str(value))
            return MASK
        if not isinstance(value, str) or not (spans := list(find(value))):
            return value
        for start, end in spans:
            self._on_secret(value[start:end].strip("\\\"'"))
        return hide(value, iter(spans))


def _is_secret_field(parent: dict[str, Any], key: str, inside_secret: bool) -> bool:
    item = parent[key]
    if key in REFERENCES:
        return key == "secret" and isinstance(item, str)
    if key == "value" and isinstance(parent.get("name"), str) and names_a_secret(parent["name"], item):
        return True
    return inside_secret or names_a_secret(key, item)


def _is_secret_option(word: Any, value: Any) -> bool:
    return isinstance(word, str) and word.startswith("--") and "=" not in word and names_a_secret(word, value)


def _finder_for(key: str) -> Finder:
    return secrets_in_env_file if key.endswith(_ENV_FILES) or key.startswith(".env") else secrets_in_file
