"""Where a source is, as the user gave it."""

import os
import re
from dataclasses import dataclass

from raysync.masking import MASK, mask_text
from raysync.text import one_line

# Git's own rule: a colon before the first slash makes it remote, as in https://host/path or host:path.
_REMOTE = re.compile(r"[^/]+:")
# Greedy, because people paste passwords with an unescaped / or @ in them.
_USER_INFO = re.compile(r"(?<=://)[^/].*@|^[^/:]*:(?!//).*@", re.DOTALL)


@dataclass(frozen=True, repr=False)
class Location:
    source: str
    ref: str = ""
    path: str = ""
    # If there are any, these files are all that is read, as one Helm release.
    values: tuple[str, ...] = ()
    release: str = ""
    # The prefixes of the repositories from which its releases may take charts.
    chart_repositories: tuple[str, ...] = ()

    @property
    def is_stdin(self) -> bool:
        return self.source == "-"

    @property
    def is_url(self) -> bool:
        return "://" in self.source or (bool(_REMOTE.match(self.source)) and not os.path.lexists(self.source))

    @property
    def display(self) -> str:
        """The source without credentials: safe to print and to store."""
        if self.is_stdin:
            return "<stdin>"
        return one_line(mask_text(_USER_INFO.sub(f"{MASK}@", self.source)) if self.is_url else self.source)

    def __repr__(self) -> str:
        return f"Location({self.display!r}, ref={self.ref!r}, path={self.path!r})"
