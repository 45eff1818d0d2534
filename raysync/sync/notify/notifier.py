"""Passes the news of an app to every receiver, across all of one process's terms as leader."""

from collections.abc import Mapping, Sequence

from prometheus_client import Counter

from raysync.state.app_state import AppState
from raysync.state.labels import Owner
from raysync.sync.notify.news import news
from raysync.sync.notify.receivers import Delivery, Outbox, Receiver


class Notifier:
    def __init__(self, receivers: Sequence[Receiver], owner: Owner, deliveries: Counter) -> None:
        self._owner = owner
        counters = {each: deliveries.labels(each) for each in Delivery}
        self._outboxes = [Outbox(each, lambda delivery: counters[delivery].inc()) for each in receivers]

    def tell(self, before: AppState, after: AppState) -> Mapping[str, str]:
        """Waits for no receiver. Returns the state's next `notified`."""
        messages, told = news(before, after, self._owner)
        for outbox in self._outboxes:
            for message in messages:
                outbox.put(message)
        return told.stored()

    def close(self) -> None:
        for outbox in self._outboxes:
            outbox.close()
