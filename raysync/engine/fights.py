"""Notices when drift keeps coming back, and makes sync wait ever longer before it undoes it again."""

from collections.abc import Iterable
from dataclasses import dataclass

from raysync.backoff import Backoff
from raysync.plan.drift import Drift

# People correct a slip, and controllers never tire: the same drift for the third time is a fight.
_TIMES_UNDONE = 3
_PAUSES = Backoff(first=30.0, longest=600.0, jitter=0.0)
_OVER_AFTER_SECONDS = 600.0


@dataclass(slots=True)
class _History:
    drift: Drift
    times_undone: int
    undone_at: float

    @property
    def is_fight(self) -> bool:
        return self.times_undone >= _TIMES_UNDONE

    @property
    def pause_ends(self) -> float:
        return self.undone_at + (_PAUSES.pause(self.times_undone - _TIMES_UNDONE + 1) if self.is_fight else 0.0)


class Fights:
    """Those over one workload or companion. Like its Pacing, this lasts as long as one desired spec."""

    def __init__(self) -> None:
        self.was_in_sync = False
        self._histories: dict[str, _History] = {}

    def observe(self, drifts: Iterable[Drift], now: float) -> None:
        """Forgets the drift that has stayed away."""
        present = {drift.subject for drift in drifts}
        for subject, history in list(self._histories.items()):
            ends = history.pause_ends if subject in present else history.undone_at
            if now - ends >= _OVER_AFTER_SECONDS:
                del self._histories[subject]

    def seconds_to_wait(self, drift: Drift, now: float) -> float:
        history = self._histories.get(drift.subject)
        return max(0.0, history.pause_ends - now) if history else 0.0

    def note_undone(self, drift: Drift, now: float) -> None:
        before = self._histories.get(drift.subject)
        self._histories[drift.subject] = _History(drift, before.times_undone + 1 if before else 1, now)

    def under_way(self) -> tuple[Drift, ...]:
        """The drift that was last undone in each."""
        return tuple(history.drift for history in self._histories.values() if history.is_fight)

    def seconds_until_over(self, now: float) -> list[float]:
        """For each fight, if the other side has given up."""
        ends = (each.undone_at + _OVER_AFTER_SECONDS for each in self._histories.values() if each.is_fight)
        return [end - now for end in ends if end > now]
