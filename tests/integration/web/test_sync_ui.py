"""`sync --ui`: every replica serves the view from a child process, which cannot get in its way."""

import json
import os
import signal
import socket
import sys
import threading
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPException
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from raysync.web.server import Limits
from tests.support.manifests import cluster, group
from tests.support.sync import PATIENT, QUICK, fetch, logged, replaced
from tests.support.waiting import eventually
from tests.support.web import ask, connect, get, page_with, view_url

UI = ["--ui", "--ui-listen", "127.0.0.1:0"]


@contextmanager
def more_viewers_than_fit(url):
    """Each asks for ever new pages, so that the cache does not help. Gives the count of each status."""
    statuses, done, searches = Counter(), threading.Event(), count()

    def view():
        with closing(connect(url)) as connection:
            while not done.wait(0.2):
                try:
                    statuses[ask(connection, f"/?q={next(searches)}").status] += 1
                except (OSError, HTTPException):
                    connection.close()

    viewers = [threading.Thread(target=view) for _ in range(Limits().connections + 20)]
    for each in viewers:
        each.start()
    try:
        yield statuses
    finally:
        done.set()
        for each in viewers:
            each.join()


def children_of(pid):
    """Those that serve the view. Git comes and goes."""
    found = []
    for folder in Path(f"/proc/{pid}/task").iterdir():
        try:
            children = (folder / "children").read_text().split()
            found += [int(each) for each in children if b"sync_ui" in Path(f"/proc/{each}/cmdline").read_bytes()]
        except OSError:
            continue
    return found


def is_closed(url):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", urlsplit(url).port)) != 0


def test_every_replica_serves_and_the_leader_heals_while_its_view_is_full(app, sync):
    commit = sync.push(cluster(group(), name="training"))
    logged(leader := sync.start(*UI, *PATIENT), "holding the Lease")
    logged(standby := sync.start(*UI, *PATIENT), "standing by")
    watcher = sync.start(*UI, "--dry-run")
    app.wait_ready(3)
    for replica in (leader, standby, watcher):
        assert "training" in page_with(view_url(replica), "/", commit[:7])
    assert (fetch(leader, "/")[0], get(view_url(leader), "/metrics").status) == (404, 404)

    for replica in (standby, watcher):
        replica.send_signal(signal.SIGTERM)
        assert "starts again" not in replica.wait().err
        assert is_closed(view_url(replica))

    with more_viewers_than_fit(view_url(leader)) as statuses:
        eventually(lambda: statuses[200] and statuses[503], timeout=60)
        replaced(app, min(app.uids("workers")))
        assert [fetch(leader, path)[0] for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    assert statuses.keys() == {200, 503}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_child_has_no_secret_comes_back_and_ends_with_sync(app, sync, raysync, proxy):
    sync.push(cluster(group(), name="training"))
    env = {"RAYSYNC_GIT_PASSWORD": "git0password", "RAYSYNC_WEBHOOK_SECRET": "webhook0password0long0enough"}
    env |= {"RAYSYNC_UI": "true", "RAYSYNC_UI_LISTEN": "127.0.0.1:0", "RAYSYNC_UI_ALLOW_HOST": "a.example b.example"}
    words = ["sync", sync.repo.url, "--driver", "direct", "--listen", "127.0.0.1:0", "--log-format", "json", *QUICK]
    replica = raysync.start(words, env=env)
    page_with(url := view_url(replica), "/", "training")
    assert get(url, headers={"Host": "b.example"}).status == 200
    assert "--ui-allow-host c.example" in get(url, headers={"Host": "c.example"}).text

    (child,) = children_of(replica.pid)
    assert b"0password" not in Path(f"/proc/{child}/environ").read_bytes()
    assert os.getpriority(os.PRIO_PROCESS, child) == min(19, os.getpriority(os.PRIO_PROCESS, replica.pid) + 10)

    # The next child must keep to sync's context, and says so when that is gone.
    kubeconfig = proxy.kubeconfig.read_text()
    proxy.kubeconfig.write_text(kubeconfig.replace('"proxy"', '"other"'))
    os.kill(child, signal.SIGKILL)
    logged(replica, "was ended by signal 9, and starts again")
    logged(replica, "exited with 1, and starts again")
    proxy.kubeconfig.write_text(kubeconfig)
    page_with(url, "/", "training")

    replica.kill()
    eventually(lambda: is_closed(url))
    errors = [entry["message"] for entry in map(json.loads, replica.err.splitlines()) if entry["level"] == "error"]
    assert any("the web view cannot start" in each and 'no context "proxy"' in each for each in errors)
