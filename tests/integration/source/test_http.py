import socket
import ssl
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from raysync.source import Location
from tests.support.sources import names, read, refusal, script

PASSWORD = "hunter2 $x/'\"@:%s\\n"
IN_URL = f"bob:{quote(PASSWORD, safe='')}"


@pytest.fixture
def private(server):
    server.account = f"bob:{PASSWORD}"
    return server


def test_https_needs_a_trusted_certificate(serve, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "-x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = serve(tls)
    assert "not trusted" in refusal(server.url)
    monkeypatch.setenv("GIT_SSL_CAINFO", str(certificate))
    assert names(read(server.url)) == ["one"]


@pytest.mark.parametrize("given_in", ["url", "variables"])
def test_credentials_reach_the_server_and_nothing_else(private, given_in, wrap_git, tmp_path, monkeypatch, capfd):
    home = Path.home()
    (home / ".gitconfig").write_text("[credential]\nhelper = store\n")
    wrap_git(f'echo "$@" >> {home}/arguments')
    monkeypatch.setenv("GIT_TRACE_CURL", str(home / "trace"))
    if given_in == "variables":
        monkeypatch.setenv("RAYSYNC_GIT_USERNAME", "bob")
        monkeypatch.setenv("RAYSYNC_GIT_PASSWORD", PASSWORD + "\n")
    url = private.url_with(IN_URL) if given_in == "url" else private.url
    assert names(read(url)) == ["one"]
    shown = [refusal(url, "nope"), refusal(url, path="nope"), refusal(url + "x"), *capfd.readouterr()]
    assert "hunter2" not in "".join(shown)
    assert "fetch" in (home / "arguments").read_text() and not (home / "trace").exists()
    for path in home.rglob("*"):
        assert "hunter2" not in path.name and (path.is_dir() or b"hunter2" not in path.read_bytes())


def test_a_token_can_stand_alone(server, monkeypatch):
    server.account = "t0ken:"
    assert names(read(server.url_with("t0ken"))) == ["one"]
    server.account = "x-access-token:t0ken"
    monkeypatch.setenv("RAYSYNC_GIT_PASSWORD", "t0ken")
    assert names(read(server.url)) == ["one"]


def test_the_users_own_credential_helper_works(server):
    server.account = "bob:stored"
    (Path.home() / ".gitconfig").write_text("[credential]\nhelper = store\n")
    (Path.home() / ".git-credentials").write_text(f"{server.url_with('bob:stored').removesuffix('/.git')}\n")
    assert names(read(server.url)) == names(read(server.url_with("bob"))) == ["one"]


def test_a_wrong_password_is_not_repeated(private):
    message = refusal(private.url_with("bob:wr0ng"))
    assert "refused access" in message and "wr0ng" not in message


@pytest.mark.parametrize("user_in_url", [False, True])
def test_git_askpass_supplies_credentials(server, tmp_path, monkeypatch, user_in_url):
    server.account = "bob:s3cret"
    answers = 'case "$1" in Username*) echo bob ;; *) echo s3cret ;; esac'
    monkeypatch.setenv("GIT_ASKPASS", script(tmp_path / "askpass", answers))
    assert names(read(server.url_with("bob") if user_in_url else server.url)) == ["one"]


@pytest.mark.parametrize("account", ["bob:given", "t0ken:"])
def test_git_askpass_is_not_run_when_the_url_has_what_is_needed(server, tmp_path, monkeypatch, account):
    server.account = account
    monkeypatch.setenv("GIT_ASKPASS", script(tmp_path / "askpass", f"touch {tmp_path}/asked"))
    assert names(read(server.url_with(account.removesuffix(":")))) == ["one"]
    assert not (tmp_path / "asked").exists()


def test_git_never_asks_a_person_for_credentials(private, tmp_path, monkeypatch):
    askpass = script(tmp_path / "askpass", f"touch {tmp_path}/asked")
    (Path.home() / ".gitconfig").write_text(f"[core]\naskPass = {askpass}\n")
    monkeypatch.delenv("GIT_ASKPASS", raising=False)
    monkeypatch.setenv("SSH_ASKPASS", askpass)
    assert "wants credentials. Set RAYSYNC_GIT_USERNAME" in refusal(private.url)
    assert not (tmp_path / "asked").exists()


def test_credentials_do_not_follow_a_redirect_to_another_server(private, serve):
    first = serve()
    first.redirect = private.url
    assert "wants credentials" in refusal(first.url_with(IN_URL))
    assert private.offered == []


def test_a_closed_port_is_one_line():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        message = refusal(f"http://bob:hunter2@127.0.0.1:{reserved.getsockname()[1]}/certificates.git")
    assert "cannot reach the server" in message and "hunter2" not in message


@pytest.mark.parametrize("step", ["listing", "fetch"])
def test_a_stalled_server_is_given_up_on(server, monkeypatch, step):
    server.stall = step
    monkeypatch.setenv("RAYSYNC_GIT_TIMEOUT", "1")
    assert "not answering" in refusal(server.url)


@pytest.mark.parametrize("value", ["soon", "0", "nan"])
def test_a_bad_timeout_is_named(repo, monkeypatch, value):
    monkeypatch.setenv("RAYSYNC_GIT_TIMEOUT", value)
    assert "RAYSYNC_GIT_TIMEOUT is not" in refusal(repo.url)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://bob:hun/ter2@git.invalid/x", "%2F"),
        ("https://bob:ter2@git.invalid:port/x", "valid host"),
        ("https://bob:hun%0Ater2@git.invalid/x", "control character"),
        ("https://git.invalid/x?private_token=ter2", "no ? or #"),
        ("ssh://bob:ter2@git.invalid/x", "only an https URL"),
        ("bob:ter2@git.invalid:x", "only an https URL"),
        ("ftp://bob:ter2@git.invalid/x", "not supported"),
        ("helper::address", "not supported"),
        ("-V:x", "dash"),
        ("ssh://-V/x", "dash"),
    ],
)
def test_a_doubtful_url_is_refused_before_git_runs(url, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    message = refusal(url)
    assert cause in message and "ter2" not in message + repr(Location(url))
