"""Which charts are fetched, from where, and with what."""

import time
from contextlib import ExitStack, closing

import pytest

from raysync import limits
from raysync.problems import Failure
from raysync.source.helm.remote.fetching import NotFetched, fetch
from tests.support.chart_server import ChartServer, basic, packaged
from tests.support.forward_proxy import ForwardProxy
from tests.support.tls_server import HOST_NAME, Authority

LOGIN = "robot:p@ss:w/ord"
ARCHIVE = "/charts/ray-1.2.3.tgz"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    authority = Authority()
    (tmp_path / "ca.pem").write_text(authority.pem)
    monkeypatch.setenv("RAYSYNC_CHART_CA_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("RAYSYNC_CACHE_DIR", str(tmp_path / "cache"))
    with ExitStack() as stack:
        yield lambda tls=True: stack.enter_context(
            closing(ChartServer(authority.server_context(tmp_path) if tls else None))
        )


@pytest.fixture
def server(serve):
    return serve()


def fetched(repository, *also_allowed, name="ray", version="1.2.3"):
    return fetch(repository, name, version, [repository, *also_allowed])


def failure(*arguments, **chart):
    with pytest.raises(NotFetched) as raised:
        fetched(*arguments, **chart)
    assert not raised.value.is_lasting
    return f"{raised.value.cause}. {raised.value.remedy}"


@pytest.mark.parametrize("where", ["repository", "registry"])
def test_the_pinned_version_is_fetched_once_and_then_needs_no_network(server, where):
    for version in ("1.2.4", "1.2.3+build", "1.2.3"):
        server.publish(version=version)
        server.push(version=version)
    assert fetched(getattr(server, where), version="1.2.3+build") == packaged(version="1.2.3+build")
    server.seen.clear()
    assert fetched(getattr(server, where), version="1.2.3+build") == packaged(version="1.2.3+build")
    assert server.seen == []


@pytest.mark.parametrize(
    "path", ["/charts-old", "", "/charts/../other", "/charts/%2e%2e/other", "/charts/..;/other", "/other?/charts"]
)
def test_nothing_is_asked_of_a_repository_outside_the_prefix(server, path):
    with pytest.raises(NotFetched) as raised:
        fetch(server.url + path, "ray", "1.2.3", [server.repository])
    assert raised.value.is_lasting
    assert server.seen == []


def test_a_prefix_covers_no_other_host_or_scheme_and_no_address_with_a_login(serve, server):
    other = serve()
    for repository in (other.url, f"http://{server.host}", server.registry, f"{server.url}@{other.host}"):
        with pytest.raises(NotFetched) as raised:
            fetch(repository, "ray", "1.2.3", [server.url])
        assert raised.value.is_lasting
    assert server.seen == other.seen == []


@pytest.mark.parametrize(
    ("name", "version"), [("../ray", "1.2.3"), ("..", "1.2.3"), ("ray", "../1.2.3"), ("ray", "1.x")]
)
def test_a_name_or_version_cannot_lead_elsewhere(server, name, version):
    with pytest.raises(NotFetched):
        fetched(server.registry, name=name, version=version)
    assert server.seen == []


def test_a_cached_chart_still_needs_the_flag_that_the_refusal_prints(server):
    server.publish()
    assert fetch(f"{server.repository}/", "ray", "1.2.3", [server.url]) == packaged()
    with pytest.raises(NotFetched) as raised:
        fetch(server.repository, "ray", "1.2.3", [])
    assert raised.value.remedy.endswith(f"--allow-chart-repo {server.repository}")


def test_an_archive_on_another_host_is_taken_by_its_digest_and_gets_no_login(serve, server, monkeypatch):
    storage = serve()
    storage.files = {"/release": f"{storage.url}/signed?key=1", "/signed": packaged()}
    server.publish(urls=[f"{storage.url}/release"])
    server.login = LOGIN
    assert f"USER:PASSWORD@{server.host} in RAYSYNC_CHART_LOGINS" in failure(server.repository)
    monkeypatch.setenv("RAYSYNC_CHART_LOGINS", f"{LOGIN}@{server.host}")
    assert fetched(server.repository) == packaged()
    assert storage.seen == [("/release", None), ("/signed", None)]


@pytest.mark.parametrize(("tls", "entry"), [(True, {"digest": ""}), (False, {})])
def test_another_host_must_be_allowed_if_there_is_no_digest_or_no_encryption(serve, server, tls, entry):
    storage = serve(tls)
    storage.files["/release"] = server.publish(urls=[f"{storage.url}/release"], **entry)
    assert failure(server.repository).endswith(f"--allow-chart-repo {storage.url}")
    assert storage.seen == []
    assert fetched(server.repository, storage.url) == packaged()


def test_a_registrys_token_does_not_follow_a_redirect(serve, server, monkeypatch):
    storage = serve()
    storage.files["/blob"], server.files[server.push()] = packaged(), f"{storage.url}/blob"
    server.login = LOGIN
    monkeypatch.setenv("RAYSYNC_CHART_LOGINS", f"other:login@{storage.host}\n{LOGIN}@{server.host}\n")
    assert fetched(server.registry) == packaged()
    assert storage.seen == [("/blob", None)]


def test_a_token_server_elsewhere_gets_its_login_only_once_it_is_allowed(serve, server, monkeypatch):
    tokens = serve()
    tokens.login, server.realm = LOGIN, tokens.realm
    server.push()
    monkeypatch.setenv("RAYSYNC_CHART_LOGINS", f"{LOGIN}@{tokens.host}")
    assert failure(server.registry).endswith(f"--allow-chart-repo {tokens.url}")
    assert fetched(server.registry, tokens.url) == packaged()
    assert [login for _, login in tokens.seen] == [None, basic(LOGIN)]


def test_a_login_is_sent_unencrypted_only_if_it_says_so_and_is_never_quoted(serve, monkeypatch):
    plain = serve(tls=False)
    plain.publish()
    plain.login = LOGIN
    monkeypatch.setenv("RAYSYNC_CHART_LOGINS", LOGIN.replace("@", ""))
    with pytest.raises(Failure, match="line 1 of") as raised:
        fetched(plain.repository)
    assert "w/ord" not in str(raised.value)
    monkeypatch.setenv("RAYSYNC_CHART_LOGINS", f"{LOGIN}@{plain.host}")
    assert f"USER:PASSWORD@{plain.url}" in failure(plain.repository)
    monkeypatch.setenv("RAYSYNC_CHART_LOGINS", f"{LOGIN}@{plain.url}")
    assert fetched(plain.repository) == packaged()


def test_an_archive_that_is_not_what_was_promised_is_refused_and_not_kept(server):
    server.publish()
    server.files[ARCHIVE] = server.files[server.push()] = packaged(version="6.6.6")
    assert "and the index says" in failure(server.repository)
    assert "and the manifest says" in failure(server.registry)
    server.publish()
    assert fetched(server.repository) == packaged()


def test_what_is_missing_is_named_with_what_there_is(server):
    assert "index.yaml answered 404" in failure(server.repository)
    server.publish(digest="")
    assert "It has 1.2.3." in failure(server.repository, version="9.9.9")
    assert 'Did you mean "ray"?' in failure(server.repository, name="rays")
    server.files[ARCHIVE] = b"<html>Sign in</html>"
    assert "no chart archive" in failure(server.repository)
    server.files["/charts/index.yaml"] = b"[" * 1000
    assert "not YAML" in failure(server.repository)


def test_size_time_and_redirects_are_bounded(server, monkeypatch):
    def trickle(handler):
        handler.answer(200, headers={"Content-Length": 1000})
        for _ in range(1000):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    server.publish()
    server.files[ARCHIVE] = bytes(limits.CHART_ARCHIVE_BYTES + 1)
    assert "larger than 16 MiB" in failure(server.repository)
    server.files[ARCHIVE] = ARCHIVE
    assert "redirects more than" in failure(server.repository)
    server.files["/charts/index.yaml"] = trickle
    monkeypatch.setattr(limits, "CHART_FETCH_SECONDS", 1)
    assert "did not arrive in 1 s" in failure(server.repository)


def test_a_damaged_full_or_unwritable_cache_stops_nothing(server, tmp_path, monkeypatch):
    server.publish()
    server.publish(version="2.0.0")
    fetched(server.repository)
    (file,) = (tmp_path / "cache/charts").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert fetched(server.repository) == packaged()
    monkeypatch.setattr(limits, "CHART_CACHE_BYTES", len(packaged()) + 100)
    fetched(server.repository, version="2.0.0")
    assert not file.exists()
    monkeypatch.setenv("RAYSYNC_CACHE_DIR", str(tmp_path / "ca.pem"))
    assert fetched(server.repository) == packaged()


def test_a_private_authority_must_be_named(server, monkeypatch):
    monkeypatch.delenv("RAYSYNC_CHART_CA_FILE")
    assert "name that in RAYSYNC_CHART_CA_FILE" in failure(server.repository)


def test_charts_come_through_the_environments_proxy(server, monkeypatch):
    server.publish()
    with closing(ForwardProxy("http", server.port, ("user", "password"))) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://user:password@{proxy.address}")
        monkeypatch.setenv("NO_PROXY", "other.invalid")
        assert fetched(f"https://{HOST_NAME}/charts") == packaged()
    assert proxy.asked_for == [HOST_NAME, HOST_NAME]
