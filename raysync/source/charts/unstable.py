"""Finds the fields that a chart renders differently each time, by rendering it again as if at a later time.

Two renders in a row agree on the date, and mostly on the second. Helm's clock cannot be set, so for the second render
each `now` in a template action is replaced by an expression for a time that differs in every unit.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

from raysync.document import FieldPath

# A year, a month, a day, an hour, a minute and a second. Back quotes are safe inside any quoted YAML string.
_LATER = "(dateModify `9553h1m1s` now)"
_ACTION = re.compile(rb"\{\{(?:(?!\{\{).)*?\}\}", re.DOTALL)
# The closing quote is optional, or one that is missing would be searched for again from each later quote.
_STRING = rb""""(?:[^"\\\n]|\\.)*+"?|`[^`]*+`?"""
_STRING_OR_NOW = re.compile(_STRING + rb"|(?<![\w.$])now\b")
_RANDOM = rb"rand[A-Z]\w*|uuidv4|gen[A-Z]\w*|bcrypt|htpasswd|encryptAES"
# These take the present time in place of a value that is no time.
_TIMED = rb"now|ago|date|dateInZone|date_in_zone|htmlDate|htmlDateInZone"
# These have so few results that two renders may agree by chance.
_SHUFFLED = rb"keys|values|shuffle|randInt|randNumeric"
_MAY_VARY = re.compile(rb"(?<![\w.$])(?:%b|%b)\b" % (_RANDOM, _TIMED))
_MAY_AGREE_BY_CHANCE = re.compile(rb"(?<![\w.$])(?:%b)\b" % _SHUFFLED)
_TRIES_AGAINST_CHANCE = 4


def further_renders(texts: Collection[bytes]) -> int:
    """How many it takes to tell whether a chart varies. `texts` are its files and values: `tpl` can run any of them."""
    actions = b" ".join(action for text in texts for action in _ACTION.findall(text))
    if _MAY_AGREE_BY_CHANCE.search(actions):
        return _TRIES_AGAINST_CHANCE
    return 1 if _MAY_VARY.search(actions) else 0


def at_a_later_time(text: bytes) -> bytes:
    def shifted(word: re.Match[bytes]) -> bytes:
        return _LATER.encode() if word[0] == b"now" else word[0]

    return _ACTION.sub(lambda action: _STRING_OR_NOW.sub(shifted, action[0]), text) if b"now" in text else text


def differences(first: Any, later: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """The fields of `first` that the later render gave otherwise. For a key that varies, that is its mapping."""
    if isinstance(first, dict) and isinstance(later, dict) and first.keys() == later.keys():
        for key, value in first.items():
            yield from differences(value, later[key], (*path, key))
    elif isinstance(first, list) and isinstance(later, list) and len(first) == len(later):
        for index, pair in enumerate(zip(first, later, strict=True)):
            yield from differences(*pair, (*path, index))
    # Text that only looks like a template comes through with the replacement in it.
    elif first != (later.replace(_LATER, "now") if isinstance(later, str) else later):
        yield path
