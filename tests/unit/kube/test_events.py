"""Events are sent in the background until they are closed."""

import threading

from raysync.kube.events import Events
from raysync.spec import Key
from tests.support.waiting import eventually

CLUSTER = Key("ml", "ray")


class Server:
    def __init__(self):
        self.reasons = []
        self.may_answer = threading.Event()

    def request(self, method, path, event, **_):
        self.reasons.append(event["reason"])
        self.may_answer.wait()


def test_closing_ends_an_idle_thread():
    before, server = set(threading.enumerate()), Server()
    server.may_answer.set()
    events = Events(server, "sync", lambda: 10.0)
    events.record(CLUSTER, "Created", "")
    events.flush(5)
    events.close()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert server.reasons == ["Created"]


def test_closing_waits_for_no_request_and_drops_the_backlog():
    before, server = set(threading.enumerate()), Server()
    events = Events(server, "sync", lambda: 10.0)
    for _ in range(3000):
        events.record(CLUSTER, "Created", "")
    eventually(lambda: server.reasons)
    events.close()
    server.may_answer.set()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert server.reasons == ["Created"]
