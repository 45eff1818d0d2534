"""The exact commands that a page offers to copy."""

import re
import shlex

from msgspec import Struct

from raysync.health.fleet import Ref
from raysync.state.labels import Owner
from raysync.state.target import Target

_FINAL_COMMAND = re.compile(r"(.*?: )((?:kubectl|raysync) .+)")
_PROGRAM = re.compile(r"(?:^|(?<=&& ))(kubectl|raysync [a-z]+) ")


class Commands(Struct, frozen=True):
    """Each names the context that the page is about, which need not be the reader's current one."""

    target: Target | None

    def about(self, verb: str, ref: Ref, owner: Owner | None, *options: str) -> str:
        app = ("--app", owner.app, "--state-namespace", owner.state_namespace) if owner else ()
        return shlex.join(("raysync", verb, ref.full_name, *options, *app, *self._context))

    def in_context(self, command: str) -> str:
        return _PROGRAM.sub(lambda found: shlex.join((*found[1].split(), *self._context)) + " ", command)

    def split(self, advice: str) -> tuple[str, str]:
        """A next step, and the command that it ends in, if any.

        Only for raysync's own advice: a command in a log or an event must never be offered as one to run.
        """
        if found := _FINAL_COMMAND.fullmatch(advice):
            return found[1].strip(), self.in_context(found[2])
        return advice, ""

    @property
    def _context(self) -> tuple[str, ...]:
        return (f"--context={self.target.context}",) if self.target and self.target.context else ()
