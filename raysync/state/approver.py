"""Who gave the approval on a record. It is an annotation beside the approval, and is written with it."""

from typing import NamedTuple


class Approver(NamedTuple):
    # The id of the request that was approved.
    request: str = ""
    name: str = ""

    @classmethod
    def read(cls, annotation: str) -> "Approver":
        request, _, name = annotation.partition(" ")
        return cls(request, name)

    @property
    def text(self) -> str:
        return f"{self.request} {self.name}"

    def name_for(self, request: str) -> str:
        """Empty if that approval came from an earlier release, which leaves this annotation as it finds it."""
        return self.name if request == self.request else ""
