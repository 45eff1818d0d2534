"""Makes one request of each kind that raysync has, to the stand-in server."""

import json

from raysync.kube.exec import exec_in_pod
from raysync.spec import Key
from raysync.state.kinds import LEASE, POD

WAYS = {
    "plain": lambda client: client.json("POST", POD.path("ns"), {}, guard=lambda: 10.0),
    "watch": lambda client: next(client.watch(POD, "ns", {}, "1"))[1],
    "lease": lambda client: client.json("PUT", LEASE.path("ns", "a"), {}, attempts=1, urgent=True),
    "pod proxy": lambda client: client.json("GET", f"{POD.path('ns', 'a')}/proxy", attempts=1, to_pod=True),
    "exec": lambda client: json.loads(exec_in_pod(client, Key("ns", "a"), "ray", ["true"], timeout=10).stdout),
}


def arrivals(client):
    """What the server saw of each."""
    return [way(client) for way in WAYS.values()]
