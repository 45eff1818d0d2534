from types import SimpleNamespace

import pytest

from raysync.problems import Failure
from raysync.web.address import AllowedHosts, exposure_of, listen_on, url_of


@pytest.mark.parametrize(
    "text", ["", "8270", "localhost", "localhost:", ":65536", ":-1", "::1:80", "http://a:80", ":٨"]
)
def test_a_bad_address_names_its_option_and_the_form(text):
    with pytest.raises(Failure, match=r"(?s)--ui-listen .* is not an address.*HOST:PORT"):
        listen_on(text, "--ui-listen")


def test_a_taken_port_says_so():
    with listen_on("127.0.0.1:0", "--listen") as first:
        taken = f"127.0.0.1:{first.getsockname()[1]}"
        assert url_of(first) == f"http://{taken}/"
        with pytest.raises(Failure, match=rf"(?s)cannot listen on {taken}: Address already in use.*--listen"):
            listen_on(taken, "--listen")


@pytest.mark.parametrize("name", ["", "*", "*.example.com", "https://example.com", "example.com/ray", "a,b", "a..b"])
def test_a_bad_host_name_is_refused_at_the_start(name):
    with pytest.raises(Failure, match=r"--allow-host .* is not a host name"):
        AllowedHosts(":80", [name], "--allow-host")


@pytest.mark.parametrize(
    ("host", "url", "is_exposed"),
    [
        ("127.0.0.1", "http://127.0.0.1:80/", False),
        ("::1", "http://[::1]:80/", False),
        ("0.0.0.0", "http://localhost:80/", True),
        ("::", "http://localhost:80/", True),
        ("192.0.2.7", "http://192.0.2.7:80/", True),
    ],
)
def test_listening_beyond_loopback_is_warned_of(host, url, is_exposed):
    listener = SimpleNamespace(getsockname=lambda: (host, 80))
    assert url_of(listener) == url
    assert ("no login" in (exposure_of(listener) or "")) == is_exposed
