"""What the store believes after a watch breaks, against a scripted server."""

import queue

import pytest

from raysync.engine.informers import Informers, Want
from raysync.kube.errors import ApiError
from raysync.spec.model import Key
from raysync.state.kinds import RAYCLUSTER, SECRET, SERVICE
from tests.support.waiting import eventually


class Server:
    def __init__(self):
        self.listed, self.version, self.events, self.watched_from = {}, 0, queue.Queue(), []

    def collect(self, kind, namespace, query, convert, skim):
        if self.listed is None:
            raise ApiError(404, b"{}", "list")
        return [convert(raw(*each)) for each in self.listed.items()], str(self.version)

    def watch(self, kind, namespace, query, version):
        self.watched_from.append(int(version))
        while event := self.events.get():
            if isinstance(event, Exception):
                raise event
            yield event

    def breaks(self, status, listed, version):
        self.listed, self.version = listed, version
        watches = len(self.watched_from)
        self.events.put(ApiError(status, b"{}", "watch"))
        eventually(lambda: len(self.watched_from) > watches)


def raw(name, version):
    return {"metadata": {"namespace": "ml", "name": name, "uid": name, "resourceVersion": str(version)}}


def known(store):
    return {key.name: store.find(RAYCLUSTER, key).version for key in store.clusters()}


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def store(server):
    server.listed, server.version = {"a": 90, "b": 95}, 100
    store = Informers(server)
    store.ensure([Want(RAYCLUSTER, "", frozenset({"ml"}))])
    store.watch(lambda *_: None)
    eventually(lambda: server.watched_from)
    yield store
    store.close()
    server.events.put(None)


def test_a_new_list_keeps_a_write_that_is_newer_than_it(server, store):
    store.saw(RAYCLUSTER, raw("c", 120))
    server.breaks(410, {"a": 105}, 110)
    assert known(store) == {"a": 105, "c": 120}


def test_after_etcd_is_restored_the_older_state_is_the_truth(server, store):
    server.breaks(410, {"a": 40}, 50)
    assert (known(store), server.watched_from) == ({"a": 40}, [100, 50])
    server.events.put(("MODIFIED", raw("a", 51)))
    eventually(lambda: known(store) == {"a": 51})


def test_a_removed_crd_takes_its_objects_and_holds_up_nothing(server, store):
    server.breaks(404, None, 0)
    assert known(store) == {}
    assert store.is_current("ml")


def test_a_late_reply_does_not_bring_back_what_the_watch_saw_deleted(server, store):
    server.events.put(("DELETED", raw("b", 102)))
    eventually(lambda: not store.find(RAYCLUSTER, Key("ml", "b")))
    store.saw(RAYCLUSTER, raw("b", 101))
    assert known(store) == {"a": 90}


def test_a_kind_that_was_listed_is_watched_though_another_list_failed(server, store):
    def collect(kind, *_):
        if kind == SECRET:
            raise ApiError(500, b"{}", "list")
        return [], "100"

    server.collect = collect
    with pytest.raises(ApiError):
        store.ensure(Want(kind, "", frozenset({"ml"})) for kind in (SERVICE, SECRET))
    eventually(lambda: len(server.watched_from) == 2)
