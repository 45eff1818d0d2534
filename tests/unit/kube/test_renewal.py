"""When a credential is renewed, on a virtual clock."""

import threading

import pytest

from raysync.kube.access.credentials import Credential
from raysync.kube.access.renewal import Issued, LoginFailed, RenewedCredentials


class Issuer:
    """`answer` is given the time and returns a token and its expiry."""

    def __init__(self, answer):
        self.answer, self.now, self.times = answer, 0.0, []
        self.credentials = RenewedCredentials(self, lambda: self.now)

    def issue(self):
        self.times.append(self.now)
        token, expires_at = self.answer(self.now)
        return Issued(Credential(token), expires_at)

    def tokens_until(self, end):
        """Of a request each second that never waits, as the Lease's."""
        tokens = []
        while self.now < end:
            self.now += 1
            self.credentials.current(0.0)
            for thread in threading.enumerate():
                if thread.name == "credentials":
                    thread.join()
            tokens.append(self.credentials.current(0.0).authorization)
        return tokens


@pytest.mark.parametrize(("lifetime", "times"), [(900, [0, 840, 1680]), (40, [0, 30, 60])])
def test_a_token_is_renewed_once_shortly_before_it_expires(lifetime, times):
    issuer = Issuer(lambda now: (f"from {now}", now + lifetime))
    issuer.tokens_until(2 * lifetime)
    assert issuer.times == times


def test_an_issuer_with_a_cache_is_not_asked_again_until_its_token_has_expired():
    issuer = Issuer(lambda now: ("cached", 300) if now < 300 else ("next", 3000))
    issuer.tokens_until(600)
    assert issuer.times == [0, 240, 300]


def test_tokens_that_come_expired_are_not_asked_for_without_rest():
    issuer = Issuer(lambda now: (f"from {now}", now - 5))
    issuer.tokens_until(300)
    assert 10 <= len(issuer.times) <= 26


def test_the_old_token_is_used_while_renewals_fail():
    def answer(now):
        if 0 < now < 890:
            raise LoginFailed("the identity provider is down")
        return f"from {now}", now + 900

    issuer = Issuer(answer)
    tokens = issuer.tokens_until(1000)
    assert set(tokens[:889]) == {"from 0.0"} and tokens[-1] != "from 0.0"
    assert len(issuer.times) <= 10
