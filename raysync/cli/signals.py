"""How commands answer signals."""

import signal
from collections.abc import Callable


def interrupt_on_sigterm() -> None:
    """Treats SIGTERM as Ctrl-C, so that a cancelled job hands its Lease back and cleans up."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def interrupt_on_sigint() -> None:
    """A shell starts background jobs with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def stop_on_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop())
