"""`raysync ui` against a real API server."""

import signal
import socket
from contextlib import closing

from tests.support.git_server import GitServer
from tests.support.manifests import cluster, group, head
from tests.support.sync import logged
from tests.support.web import get, page_with, view_url


def head_with_token(token):
    made = head()
    made["template"]["spec"]["containers"][0]["env"] = [{"name": "HF_TOKEN", "value": token}]
    return made


def test_it_shows_a_blocked_change_with_no_secret_and_never_writes(app, sync, raysync, proxy, ray, namespace):
    secrets = old_token, new_token, password = "hf_first0token", "hf_second0token", "git0password"
    sync.push(cluster(group(), name="training", head=head_with_token(old_token)))
    with closing(GitServer(sync.repo)) as server:
        server.account = f"robot:{password}"
        words = ["sync", server.url_with(server.account), "--listen", "127.0.0.1:0", "--interval", "0.2s"]
        replica = raysync.start(words, env={"RAYSYNC_DRIVER": "direct"})
        app.wait_ready(3)
        commit = sync.push(cluster(group(), name="training", head=head_with_token(new_token)))
        logged(replica, "raysync approve")
        raysync("wait", "--commit", commit, "--timeout", "30s", expect=1)
        replica.send_signal(signal.SIGTERM)
        replica.wait()
    ray.actors = {min(app.uids("workers")): "Trainer"}
    proxy.clear()

    view = raysync.start("ui", "--listen", "127.0.0.1:0", "--allow-host", "ray.example.com")
    url, path = view_url(view), f"/raycluster/{namespace}/training"
    pages = [page_with(url, path, "Trainer"), page_with(url, path, "HF_TOKEN")]
    pages += [page_with(url, "/", commit[:7]), page_with(url, "/history", commit[:7])]
    assert [secret for secret in secrets if secret in "".join(pages)] == []
    assert [get(url, headers={"Host": name}).status for name in ("ray.example.com", "example.com")] == [200, 403]

    view.send_signal(signal.SIGINT)
    ended = view.wait()
    assert (ended.out.count("\n"), ended.err) == (1, "")
    assert {each.method for each in proxy.requests} == {"GET"}
    assert not any(each.is_drain for each in proxy.requests)


def test_it_serves_while_kubernetes_is_away_and_ends_on_sigterm(raysync, proxy):
    proxy.cut()
    view = raysync.start("ui", env={"RAYSYNC_LISTEN": "127.0.0.1:0"})
    page_with(view_url(view), "/", "Check that the cluster is up")
    view.send_signal(signal.SIGTERM)
    view.wait()


def test_options_that_cannot_work_are_refused_at_the_start(raysync, sync):
    sync.push(cluster())
    syncing = ["sync", sync.repo.url, "--listen", "127.0.0.1:0"]
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = f"127.0.0.1:{other.getsockname()[1]}"
        for words, said in [
            (["ui", "--listen", taken], f"cannot listen on {taken}"),
            (["ui", "--listen", "8270"], "--listen '8270' is not an address"),
            ([*syncing, "--ui", "--ui-listen", taken], "Choose another address with --ui-listen"),
            ([*syncing, "--ui", "--ui-allow-host", "*"], "--ui-allow-host '*' is not a host name"),
            ([*syncing, "--ui", "--once"], "--ui needs a sync that keeps running"),
            ([*syncing, "--ui-listen", taken], "need --ui"),
        ]:
            assert said in raysync(words, expect=1).err
    assert sync.holder() is None
