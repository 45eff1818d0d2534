"""The rows of a diff, from the lines that records and the history keep. `plan.diff.describe` writes those."""

import re

from msgspec import Struct

_LINE = re.compile(r"(?:(?P<place>head|group [^\s:]+): )?(?P<field>\S+)  (?P<values>.+)")


class ChangeRow(Struct, frozen=True):
    place: str
    field: str
    before: str = ""
    after: str = ""
    # In place of the two, where they are hidden or cannot be told apart.
    text: str = ""


def change_row(line: str) -> ChangeRow:
    if not (found := _LINE.fullmatch(line)):
        return ChangeRow("", "", text=line)
    place, field, values = found["place"] or "", found["field"], found["values"].split(" -> ")
    return ChangeRow(place, field, *values) if len(values) == 2 else ChangeRow(place, field, text=found["values"])
