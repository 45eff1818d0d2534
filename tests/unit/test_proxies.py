import ssl

import pytest
import urllib3

from raysync.proxies import open_pool


@pytest.mark.parametrize(
    "url",
    [
        "https://kubernetes.invalid/api/v1/pods",
        "https://kubernetes.invalid:6443/prefix/api/v1/pods/a/exec?command=%2Fbin%2Fsh&command=a+b%3Bc",
        "https://[::1]:6443?limit=500",
        "http://KUBERNETES.invalid/a/../b c?d=e?f",
        "https://charts.invalid/a.tgz#part?not=a-query",
    ],
)
def test_a_request_with_no_proxy_goes_where_urllib3_itself_would_send_it(url, monkeypatch):
    sent = []

    def note(pool, method, target, **options):
        sent.append((pool.scheme, pool.host, pool.port, target, options["redirect"], options["headers"]))

    monkeypatch.setattr(urllib3.HTTPConnectionPool, "urlopen", note)
    for manager in (open_pool(None, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "", 1), urllib3.PoolManager()):
        manager.urlopen("GET", url, redirect=False, headers={"Accept": "*/*"})
    ours, theirs = sent
    assert ours == theirs
