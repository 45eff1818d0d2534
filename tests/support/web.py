"""Asks the web view for pages over HTTP, and stands in for its cache."""

import http.client
import re
import threading
from contextlib import closing
from dataclasses import dataclass
from html import unescape
from urllib.parse import urlsplit

from raysync.health.fleet import Fleet
from tests.support.waiting import eventually


class FakeFleetSource:
    def __init__(self):
        self.current_version, self.current_fleet, self.viewed = 1, Fleet(), []

    def version(self):
        return self.current_version

    def fleet(self):
        return self.current_fleet

    def detail(self, ref):
        return None

    def note_viewed(self, ref):
        self.viewed.append(ref)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str


def connect(url, timeout=30):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)


def ask(connection, path="/", headers=None, method="GET"):
    connection.request(method, path, headers=headers or {})
    reply = connection.getresponse()
    return Reply(reply.status, reply.headers, reply.read().decode())


def get(url, path="/", headers=None):
    with closing(connect(url)) as connection:
        return ask(connection, path, headers)


def view_url(run):
    """Of a running `raysync ui` or `raysync sync --ui`."""
    return eventually(lambda: re.search(r"web view (?:is )?at (http://\S+/)", run.out + run.err))[1]


def page_with(url, path, text):
    """Waits until the page holds the text."""
    return eventually(lambda: text in (page := get(url, path).text) and page, timeout=60)


def words_in(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


class OpenPage:
    """A page that is asked for twice a second, as a browser does. `html` is the last answer."""

    def __init__(self, url, path):
        self.html, self._closed = "", threading.Event()
        self._thread = threading.Thread(target=self._follow, args=(url, path), daemon=True)
        self._thread.start()

    def _follow(self, url, path):
        while not self._closed.wait(0.5):
            self.html = get(url, path).text

    def close(self):
        self._closed.set()
        self._thread.join()

    def shows(self, *texts, pod=None):
        """Waits until the page, or its card of the pod, has all of the texts."""

        def words():
            card = re.search(rf'id="pod-{pod}">(.*?)</li>', self.html, re.DOTALL)
            return words_in((card[1] if card else "") if pod else self.html)

        try:
            eventually(lambda: all(text in words() for text in texts), timeout=60)
        except AssertionError:
            raise AssertionError(f"not all of {texts} are in: {words()}") from None
