"""Keeps a credential that expires fresh. It is renewed on a thread of its own, so that no request has to do it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from raysync.backoff import Backoff
from raysync.kube.access.credentials import Credential, Credentials
from raysync.kube.errors import Unreachable

log = logging.getLogger(__name__)

# A renewal starts this long before the expiry, or with a quarter of the lifetime left if that is shorter.
_LEAD_SECONDS = 60.0
# Between renewals that fail, or that give something expired or refused.
_RESTING = Backoff(first=1.0, longest=30.0)
# After so long without a renewal, earlier trouble no longer lengthens the rest.
_CALM_SECONDS = 120.0


class LoginFailed(Unreachable):
    """No credential could be had. As with a server that is down, a later try may work."""


class Issued(NamedTuple):
    credential: Credential
    # In seconds since 1970.
    expires_at: float = math.inf


class Issuer(Protocol):
    def issue(self) -> Issued:
        """May take long. Raises LoginFailed."""

    def close(self) -> None:
        """Makes an `issue` that is under way return."""


class RenewedCredentials(Credentials):
    def __init__(self, issuer: Issuer, clock: Callable[[], float] = time.time) -> None:
        """Waits for the first credential, for which a person may have to log in."""
        super().__init__(Credential())
        self._issuer, self._clock = issuer, clock
        self._changed = threading.Condition()
        self._is_renewing = self._is_refused = self._is_closed = False
        self._failure: LoginFailed | None = None
        self._troubles = 0
        self._renewed_at = self._rest_until = self._renew_at = self._expires_at = -math.inf
        self._finish(issuer.issue())

    def current(self, patience: float) -> Credential:
        with self._changed:
            self._renew_if_due()
            if self._is_refused or self._clock() >= self._expires_at:
                self._changed.wait_for(lambda: not self._is_renewing, patience)
            return self._credential

    def refused(self, credential: Credential, patience: float) -> bool:
        with self._changed:
            # Many requests are refused at once, and only the first is news.
            if credential == self._credential:
                self._is_refused = True
            if self.current(patience) != credential:
                return True
            if self._failure:
                raise LoginFailed(self._failure.problems)
            return False

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
        self._issuer.close()

    def _renew_if_due(self) -> None:
        now = self._clock()
        is_due = self._is_refused or now >= self._renew_at
        if is_due and now >= self._rest_until and not (self._is_renewing or self._is_closed):
            self._is_renewing = True
            threading.Thread(target=self._renew, daemon=True, name="credentials").start()

    def _renew(self) -> None:
        try:
            self._finish(self._issuer.issue())
        except LoginFailed as failure:
            if not self._is_closed:
                log.warning("%s", failure)
            self._finish(failure)

    def _finish(self, outcome: Issued | LoginFailed) -> None:
        with self._changed:
            now = self._clock()
            if isinstance(outcome, LoginFailed):
                self._failure, is_trouble = outcome, True
            else:
                self._failure, is_trouble = None, self._is_refused or outcome.expires_at <= now
                self._accept(outcome, now)
            if not is_trouble or now - self._renewed_at > _CALM_SECONDS:
                self._troubles = 0
            if is_trouble:
                self._troubles += 1
                self._rest_until = now + _RESTING.pause(self._troubles)
            self._renewed_at, self._is_renewing = now, False
            self._changed.notify_all()

    def _accept(self, issued: Issued, now: float) -> None:
        lead = min(_LEAD_SECONDS, (issued.expires_at - now) / 4)
        if issued.credential == self._credential:
            lead = 0.0  # It came from the issuer's own cache, and will until it has expired.
        self._credential, self._expires_at = issued
        self._renew_at, self._is_refused = issued.expires_at - lead, False
