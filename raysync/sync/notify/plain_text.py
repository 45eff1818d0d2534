"""Makes text from Git and from pods inert in a chat: no mention, no markup and no link.

Apprise escapes text only for the services that it knows to read HTML or Markdown. Discord and Mattermost get it as it
is and still format it, and no escape stops `@everyone`. So the characters themselves are changed, alike for all.
"""

import re

from raysync.masking import mask_outside_text
from raysync.text import one_line

_ZERO_WIDTH_SPACE = "\N{ZERO WIDTH SPACE}"
# These mean something wherever they stand.
_LOOK_ALIKES = str.maketrans(
    {
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        "*": "\N{ASTERISK OPERATOR}",
        "~": "\N{TILDE OPERATOR}",
        "`": "'",
    }
)
# A single one inside a word, as in RAY_ADDRESS, starts no emphasis.
_EMPHASIS_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
# These mean something only together with what follows them.
_OPENERS = re.compile(
    r"""
      @                     # a mention, or a mail address
    | \\                    # an escape
    | &(?=\#?\w+;)          # an HTML entity
    | \](?=[(\[])           # a link or an image
    | :(?=//)               # a URL
    | \bwww(?=\.)
    | \B:(?=[\w+-]+:)       # an emoji
    | \|(?=\|)              # a spoiler
    | \{(?=\{)              # a function of Teams, or a variable of a template
    | \$(?=\$)              # a formula
    """,
    re.VERBOSE | re.IGNORECASE,
)


def plain_line(text: str, limit: int) -> str:
    """Masked, and on one line. The caller begins the line, since a heading or a quote can only start there."""
    line = one_line(mask_outside_text(text), limit).translate(_LOOK_ALIKES)
    line = _EMPHASIS_UNDERSCORE.sub("\N{MODIFIER LETTER LOW MACRON}", line)
    return _OPENERS.sub(lambda opener: opener[0] + _ZERO_WIDTH_SPACE, line)
