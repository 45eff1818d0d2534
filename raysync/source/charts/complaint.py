"""What Helm prints when it fails -> a problem at the template, which repeats none of the values."""

import base64
import json
import re
from collections.abc import Iterator, Sequence

from raysync.document import Document, FieldPath
from raysync.masking import MASK, mask_outside_text
from raysync.problems import Problem
from raysync.source.charts.contents import Contents
from raysync.source.charts.model import ChartRelease
from raysync.source.charts.origins import Origins, walk
from raysync.source.programs import Outcome
from raysync.spec.findings import quoted
from raysync.text import one_line

_START = re.compile(r"^Error: ", re.MULTILINE)
# The chart's name, the template's path in it, and a line and a column.
_TEMPLATE = re.compile(r"(?<![^\s(])[^\s/(\"]+/((?:charts/[^\s/]+/)*templates/[^\s:()\"]+)(?::(\d+))?(?::\d+)?\)?:?")
_STEP = re.compile(r"""\s*executing "[^"]*" at <(.*?)>:\s""", re.DOTALL)
_VALUES_KEY = re.compile(r"\.Values\.([\w.]+)")
# Helm 3 changed the way in which it names the key that breaks a schema.
_SCHEMA_KEY = re.compile(r"^(\S+):\n- (?:at '/([^']+)'|([\w.-]+)):", re.MULTILINE)
# Go's form of a mapping, the text that `tpl` was given, and a value of the wrong type.
_QUOTED = re.compile(r"(?:map\[|\{|(?<=cannot unmarshal )!!).*")
_TPL_TEXT = re.compile(r'(?<=tpl function execution for )"(?:[^"\\]|\\.)*"')
_SHORTEST_SECRET = 4
_REMEDY = "For the whole message, run `helm template` on the chart with these values."


def complaint(outcome: Outcome, release: ChartRelease, contents: Contents, origins: Origins) -> Problem:
    parts = _START.split(outcome.errors, maxsplit=1)
    text = _TPL_TEXT.sub("(not shown)", parts[-1].partition("\nUse --debug flag")[0])
    if len(parts) == 1:
        # Go's runtime ends the program with a line and then its stacks, as when memory runs out.
        text = text.strip().partition("\n")[0]
    file, line, field = release.listed.file, release.listed.line, release.listed.field
    setting = None
    # Of templates that include each other, the last one named is where it went wrong.
    if places := list(_TEMPLATE.finditer(text)):
        template, text = places[-1][1], text[places[-1].end() :]
        file, line, field = contents.shown(template), int(places[-1][2] or 0), ""
        if step := _STEP.match(text):
            text = text[step.end() :]
            if key := _VALUES_KEY.search(step[1]):
                field = key[0]
                setting = origins.place_of_key(template, tuple(key[1].split(".")))
    elif broken := _SCHEMA_KEY.search(text):
        steps = _steps(broken[2].split("/") if broken[2] else broken[3].split("."))
        setting = origins.place_of_key(f"charts/{broken[1]}/", steps) or origins.place_of_key("", steps)
    said = _masked(text, [*contents.defaults.values(), *origins.layers]) or f"exit status {outcome.status}"
    cause = f"helm cannot render the release {quoted(release.name)}: {said}" + (f" (see {setting})" if setting else "")
    return Problem(cause, _REMEDY, file, line, field)


def _steps(names: list[str]) -> FieldPath:
    return tuple(int(name) if name.isdecimal() else name for name in names)


def _masked(text: str, layers: Sequence[Document]) -> str:
    """`fail`, `required` and schemas can print any value, and nothing tells which ones are secret."""
    present = {spelling for layer in layers for spelling in _spellings(layer) if spelling in text}
    for spelling in sorted(present, key=len, reverse=True):
        # A value may be a common word. As part of a longer word or of a key's path, that is not the value.
        is_word = spelling.isalpha() and len(spelling) < 2 * _SHORTEST_SECRET
        text = re.sub(rf"(?<![\w./]){spelling}(?!\w|\.\w)", MASK, text) if is_word else text.replace(spelling, MASK)
    return one_line(_QUOTED.sub("(not shown)", " ".join(mask_outside_text(text).split())).strip(": ."), 400)


def _spellings(layer: Document) -> Iterator[str]:
    for _, value in walk(layer.body):
        if type(value) in (str, int) and len(text := str(value).strip()) >= _SHORTEST_SECRET:
            yield from (text, json.dumps(text, ensure_ascii=False)[1:-1])
            yield base64.b64encode(str(value).encode(errors="replace")).decode()
            # `indent` and `toYaml` change what is between the lines.
            yield from (line for line in map(str.strip, text.splitlines()) if len(line) >= _SHORTEST_SECRET)
