"""What kustomize prints when it fails -> one line that repeats nothing from the files, as they may hold secrets."""

import re

from raysync.masking import mask_text
from raysync.text import one_line

_START = re.compile(r"^[Ee]rror: ", re.MULTILINE)
# The reason comes after it, so this one is stepped over.
_CONFIGURATION = re.compile(r" with config: `.*\n`", re.DOTALL)
# Objects, literals, inline patches, lines of env files, and values of the wrong type.
_QUOTED = re.compile(r"(?:map\[|\{|\[patch: |line \[|(?<=literal sources )|(?<=cannot unmarshal )!!).*")


def gist(text: str) -> str:
    text = _CONFIGURATION.sub("", _START.split(text, maxsplit=1)[-1])
    # A message runs over several lines only where it quotes a file.
    first = next((line for line in text.splitlines() if line and not line.startswith("# Warning")), "")
    return one_line(mask_text(_QUOTED.sub("(not shown)", first).rstrip(": ")), 400)
