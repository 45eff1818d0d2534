"""Sends messages through Apprise. Each receiver has a thread and a bounded queue, so nothing ever waits for one."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from enum import StrEnum

from msgspec import Struct

from raysync.masking import remember_secret
from raysync.problems import Failure

log = logging.getLogger(__name__)

MOST_WAITING = 50
# Their records quote URLs and replies, and a URL is the password.
_SILENCED_LOGGERS = ("apprise", "urllib3", "requests_oauthlib", "oauthlib")


class Tone(StrEnum):
    """Apprise's names, from which a service chooses a colour or an icon."""

    SUCCESS = "success"
    WARNING = "warning"
    FAILURE = "failure"


class Delivery(StrEnum):
    SENT = "sent"
    FAILED = "failed"
    DROPPED = "dropped"


class Message(Struct, frozen=True):
    title: str
    body: str
    tone: Tone


class Receiver(Struct, frozen=True):
    # Its place among the URLs and its service, which may be logged.
    name: str
    # Blocks, and says whether the message was accepted.
    send: Callable[[Message], bool]


def receivers_at(urls: Sequence[str]) -> list[Receiver]:
    """Checks the URLs, and sends nothing."""
    for name in _SILENCED_LOGGERS if urls else ():
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    return [_receiver_at(url, f"URL {number} of {len(urls)}") for number, url in enumerate(urls, 1)]


def _receiver_at(url: str, place: str) -> Receiver:
    remember_secret(url)
    try:
        import apprise
    except ImportError:
        raise Failure(
            "--notify (RAYSYNC_NOTIFY) needs the notify extra, which is not installed",
            "Run `pip install '.[notify]'` in a checkout, or `pip install 'raysync[notify] @ git+URL'`.",
        ) from None

    # Either of the first two would have Apprise send from a pool of threads, which Python waits for when it exits.
    asset = apprise.AppriseAsset(async_mode=False, service_timeout=0, app_id="raysync", app_desc="raysync")
    try:
        service = apprise.Apprise.instantiate(url, asset=asset)
    except Exception:  # Each service parses its own URLs, and its error may quote one.
        service = None
    if service is None:
        raise Failure(
            f"--notify (RAYSYNC_NOTIFY): {place} is not one that Apprise can use",
            "Check its scheme and tokens with `apprise --dry-run -vv URL`. Separate URLs with spaces or newlines.",
        )
    sender = apprise.Apprise(service, asset=asset)

    def send(message: Message) -> bool:
        tone, as_text = apprise.NotifyType(message.tone.value), apprise.NotifyFormat.TEXT
        return bool(sender.notify(message.body, message.title, notify_type=tone, body_format=as_text))

    return Receiver(f"{place} ({service.service_name})", send)


class Outbox:
    """The messages that wait for one receiver. Each is tried once: one that timed out may still have arrived."""

    def __init__(self, receiver: Receiver, count: Callable[[Delivery], None]) -> None:
        self._receiver, self._count = receiver, count
        self._waiting: deque[Message] = deque()
        self._changed = threading.Condition()
        self._closed = self._is_overflowing = False
        threading.Thread(target=self._run, daemon=True, name="notify").start()

    def put(self, message: Message) -> None:
        """If the queue is full the oldest goes, since the newest says how things stand."""
        with self._changed:
            if len(self._waiting) >= MOST_WAITING:
                self._waiting.popleft()
                self._count(Delivery.DROPPED)
                if not self._is_overflowing:
                    log.warning("--notify: %s is too slow, so its oldest messages are dropped", self._receiver.name)
                self._is_overflowing = True
            else:
                self._is_overflowing = False
            self._waiting.append(message)
            self._changed.notify()

    def close(self) -> None:
        """Does not wait. The thread ends at once, or after the message that it is sending."""
        with self._changed:
            self._closed = True
            if self._waiting:
                log.warning("--notify: stopping with %d unsent for %s", len(self._waiting), self._receiver.name)
            self._changed.notify()

    def _run(self) -> None:
        while message := self._next():
            try:
                is_sent = self._receiver.send(message)
            except Exception:  # Its text may quote the URL, and a thread that dies makes sync give up the Lease.
                is_sent = False
            self._count(Delivery.SENT if is_sent else Delivery.FAILED)
            if not is_sent:
                log.warning(
                    '--notify: %s did not take "%s". Try the URL with `apprise -vv -b test URL`.',
                    self._receiver.name,
                    message.title,
                )

    def _next(self) -> Message | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            return None if self._closed else self._waiting.popleft()
