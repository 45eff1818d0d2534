"""Turns accepted webhooks into looks at Git by the leader, at a limited rate."""

import logging
import threading
from collections.abc import Callable

from raysync.backoff import Backoff
from raysync.kube.push_signal import PushSignal
from raysync.problems import Failure

log = logging.getLogger(__name__)

_GAP_SECONDS = 2.0
_RETRYING = Backoff(first=1.0, longest=60.0)


class Pushes:
    """All pushes that arrive during the gap after one was acted on are acted on together, when the gap ends."""

    def __init__(self, signal: PushSignal, look_if_leading: Callable[[], bool], gap: float = _GAP_SECONDS) -> None:
        """`look_if_leading` returns False on a standby. A replica that becomes leader looks at Git in any case."""
        self._signal, self._look_if_leading, self._gap = signal, look_if_leading, gap
        self._is_due = threading.Event()
        # Unlike a push that another replica passed on, this one has yet to reach the leader.
        self._has_own_push = threading.Event()
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._act_until_closed, daemon=True, name="pushes").start()
        self._signal.listen(self._is_due.set)

    def arrived(self) -> None:
        self._has_own_push.set()
        self._is_due.set()

    def close(self) -> None:
        self._closed.set()
        self._is_due.set()
        self._signal.close()

    def _act_until_closed(self) -> None:
        failures = 0
        while self._is_due.wait() and not self._closed.is_set():
            self._is_due.clear()
            try:
                has_acted = self._act()
            except Failure as error:
                if not failures:
                    log.warning("cannot pass a push on, so the leader may find it only at its next look: %s", error)
                failures += 1
                self.arrived()
                self._closed.wait(max(self._gap, _RETRYING.pause(failures)))
                continue
            failures = 0
            if has_acted:
                self._closed.wait(self._gap)

    def _act(self) -> bool:
        is_own = self._has_own_push.is_set()
        if is_own:
            self._has_own_push.clear()
        if self._look_if_leading():
            log.info("a webhook reported a push: looking at Git")
            return True
        if is_own:
            self._signal.send()
            log.info("a webhook reported a push: passed it on to the leader")
        return is_own
