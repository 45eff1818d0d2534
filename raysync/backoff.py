"""How long to pause before trying something again. Every retry in raysync takes its pauses from here."""

import random

from msgspec import Struct


class Backoff(Struct, frozen=True):
    first: float
    longest: float
    factor: float = 2.0
    # Each pause is shortened at random by up to this share, so that what failed together does not retry together.
    jitter: float = 0.5

    def pause(self, attempts: int) -> float:
        """The seconds to wait after that many attempts in a row, counted from 1."""
        full = min(self.longest, self.first * self.factor ** min(attempts - 1, 50))
        return full * random.uniform(1.0 - self.jitter, 1.0)
