"""One shape for everything that is wrong: place, cause and remedy."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Problem(Struct, frozen=True):
    cause: str
    remedy: str = ""
    file: str = ""
    line: int = 0
    field: str = ""
    severity: Severity = Severity.ERROR

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        text = ": ".join(part for part in (place, self.field, self.cause) if part)
        return f"{text.rstrip('.')}. {self.remedy}" if self.remedy else text


class Failure(Exception):
    """An expected failure. The command line prints its problems and no traceback."""

    def __init__(self, cause: str | Iterable[Problem], remedy: str = "") -> None:
        self.problems = (Problem(cause, remedy),) if isinstance(cause, str) else tuple(cause)
        super().__init__("\n".join(map(str, self.problems)))


def warning(cause: str, remedy: str = "") -> Problem:
    return Problem(cause, remedy, severity=Severity.WARNING)


def errors_in(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.is_error]
