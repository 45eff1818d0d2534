"""Writing the history, and asking who the user is, against a real API server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from raysync.history.store import History, leave_entries
from raysync.kube.client import Client
from raysync.kube.user import who_am_i
from raysync.state.history import Entry, EntryKind, history_from
from raysync.state.labels import Owner
from tests.support.proxy import DropReply, Reply

NAME = "raysync.default.history"


@pytest.fixture
def client(proxy):
    with closing(Client.connect(str(proxy.kubeconfig))) as connected:
        yield connected


def write(client, namespace, summary):
    with closing(History(client, Owner("default", namespace))) as history:
        history.note(Entry(EntryKind.PAUSE, summary))
        assert history.flush(30)


def summaries(kube, namespace):
    return sorted(each.summary for each in history_from(kube.get("configmaps", NAME, namespace)).entries)


def test_writers_at_the_same_moment_lose_no_entry(client, kube, namespace):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda summary: write(client, namespace, summary), "abcd"))
    assert summaries(kube, namespace) == list("abcd")


def test_a_write_whose_answer_is_lost_adds_one_entry(client, kube, namespace, proxy):
    proxy.intercept = lambda request: DropReply() if request.method == "POST" else None
    write(client, namespace, "a")
    assert summaries(kube, namespace) == ["a"]


def test_a_damaged_history_is_begun_again(client, kube, namespace):
    write(client, namespace, "a")
    kube.patch("configmaps", NAME, namespace, {"data": {"history.json": "{"}})
    write(client, namespace, "b")
    assert summaries(kube, namespace) == ["b"]


def test_somebody_elses_config_map_of_that_name_is_left_alone(client, kube, namespace, caplog):
    kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME}, "data": {"a": "1"}}, namespace)
    leave_entries(client, Owner("default", namespace), Entry(EntryKind.PAUSE))
    assert kube.get("configmaps", NAME, namespace)["data"] == {"a": "1"}
    assert "is not raysync's" in caplog.text


def test_a_service_account_with_no_role_is_named(kube, namespace, proxy):
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "ci"}}, namespace)
    proxy.token = kube.token("ci", namespace)
    with closing(Client.connect(str(proxy.kubeconfig))) as client:
        assert who_am_i(client) == f"system:serviceaccount:{namespace}:ci"


def test_a_denied_review_still_names_the_user(client, proxy):
    denial = 'selfsubjectreviews is forbidden: User "ana" cannot create resource "selfsubjectreviews"'
    proxy.intercept = lambda request: Reply(403, {"kind": "Status", "message": denial})
    assert who_am_i(client) == "ana"


@pytest.mark.parametrize("status", [404, 500])
def test_without_a_review_the_user_is_said_to_be_unknown(client, proxy, status):
    proxy.intercept = lambda request: Reply(status)
    assert who_am_i(client).startswith("an unknown user")
