"""Asks the web view for pages over HTTP, and stands in for its cache."""

import http.client
import re
from contextlib import closing
from dataclasses import dataclass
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
