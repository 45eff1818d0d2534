"""`replace` for any immutable value.

Most values are frozen msgspec Structs. Python compiles six methods for each frozen dataclass at import, which was a
sixth of the time of a large plan. A value is a dataclass where it needs what a Struct lacks, such as a field that
comparisons leave out.
"""

import dataclasses
from typing import TYPE_CHECKING

from msgspec import Struct, structs

__all__ = ["replace"]

if TYPE_CHECKING:
    # mypy checks the names and types of the changes only for this function, and takes a Struct for a dataclass.
    from dataclasses import replace  # noqa: TID251
else:

    def replace(value, /, **changes):
        copy = structs.replace if isinstance(value, Struct) else dataclasses.replace  # noqa: TID251
        return copy(value, **changes)
