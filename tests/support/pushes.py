"""Webhooks as GitHub and GitLab send them, to a server on the loopback address."""

import hmac
import http.client
from contextlib import closing

SECRET = "correct-horse-battery"
PAYLOAD = b'{"ref": "refs/heads/elsewhere", "after": "0000000000000000000000000000000000000000"}'


def github(secret=SECRET, payload=PAYLOAD):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), payload, "sha256").hexdigest()}


def gitlab(secret=SECRET):
    return {"X-Gitlab-Token": secret}


def ask(address, method, path, payload=None, headers=None):
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request(method, path, payload, headers or {})
        return connection.getresponse().status


def deliver(address, headers, payload=PAYLOAD):
    return ask(address, "POST", "/webhook", payload, headers)
