"""Asks a cluster's Ray dashboard what is running, through the API server's pod proxy."""

import base64
from collections import Counter
from typing import Any
from urllib.parse import quote

from raysync import json_codec
from raysync.document import Json
from raysync.kube.client import Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.masking import mask_text
from raysync.spec.model import Cluster
from raysync.state.activity import Activity, Answer, RayNode
from raysync.state.kinds import POD, SECRET
from raysync.state.pod import Pod
from raysync.text import count, one_line

SECONDS = 8.0
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")
# The most that Ray's state API gives. It gives 100 unless asked.
_ROWS = 10_000
# Ray's libraries leave these actors running for the cluster's life, whether or not anything uses them.
_HOUSEKEEPING = frozenset(
    {
        "_StatsActor",
        "AutoscalingRequester",
        "_AutoscalingCoordinatorActor",
        "AutoscalingCoordinator",
        "ActorLocationTracker",
        "TrainStateActor",
    }
)
# Serve puts one on every node. Outside its namespace, a class of such a name is the user's.
_SERVE_PROXIES = frozenset({"ProxyActor", "HTTPProxyActor"})


class _Incomplete(Exception):
    """An answer that leaves something out cannot show that a node is idle."""


def ask_ray(client: Client, head: Pod, cluster: Cluster | None) -> Activity:
    """`cluster` is the spec that the head was made from, if that is known."""
    port, token_secret = (cluster.dashboard_port, cluster.token_secret) if cluster else (8265, "")
    params = cluster.head.template.body.get("rayStartParams", {}) if cluster else {}
    if params.get("include-dashboard", "").lower() == "false" or params.get("dashboard-host") in _LOCAL_HOSTS:
        return Activity(Answer.UNREACHABLE, "its dashboard is off or listens only on loopback")
    try:
        dashboard = _Dashboard(client, head, port, _token(client, head, token_secret))
        nodes = dashboard.rows("nodes", "ALIVE")
        actors = [*dashboard.rows("actors", "ALIVE"), *dashboard.rows("actors", "PENDING_CREATION")]
        return activity_from(nodes, actors, dashboard.rows("tasks", "RUNNING"), dashboard.get("/api/jobs/", {}))
    except ApiError as error:
        if error.denied:
            return Activity(Answer.UNREACHABLE, error.message)
        if error.from_kubernetes and "address not allowed" in error.message:
            return Activity(Answer.UNREACHABLE, f"the API server does not proxy to the head's address {head.ip}")
        return Activity(Answer.FAILED, one_line(f"{error.status} {error.message}", 200))
    except Unreachable:
        return Activity(Answer.FAILED, f"the connection failed, or was silent for {SECONDS:.0f} s")
    except _Incomplete as error:
        return Activity(Answer.FAILED, one_line(str(error), 200))
    except (KeyError, TypeError, ValueError, AttributeError):
        return Activity(Answer.FAILED, "its reply is not in the form of Ray's API")


def activity_from(nodes: list[Json], actors: list[Json], tasks: list[Json], jobs: list[Json]) -> Activity:
    work: dict[str, Counter[tuple[str, str]]] = {node["node_id"]: Counter() for node in nodes}
    for actor in actors:
        if actor.get("node_id") in work and not _is_housekeeping(actor):
            work[actor["node_id"]]["actor", _label(actor["class_name"])] += 1
    for task in tasks:
        # An actor's tasks are covered by the actor.
        if task.get("node_id") in work and task.get("type") == "NORMAL_TASK":
            work[task["node_id"]]["task", _label(task.get("func_or_class_name") or task["name"])] += 1
    running = {
        str(job.get("submission_id") or job["job_id"]): job for job in jobs if job["status"] in ("PENDING", "RUNNING")
    }
    found = []
    for node in nodes:
        names = frozenset(filter(None, (node["node_ip"], node.get("node_name"), node.get("hostname"))))
        described: dict[str, list[str]] = {"actor": [], "task": []}
        for (what, name), number in sorted(work[node["node_id"]].items()):
            described[what].append(f"{what} {name}" if number == 1 else f"{count(number, what)} {name}")
        drivers = (
            key for key, job in running.items() if (job.get("driver_info") or {}).get("node_ip_address") in names
        )
        residents = (*described["actor"], *(f"the driver of job {_label(key)}" for key in drivers))
        found.append(RayNode(names, residents, tuple(described["task"]), node["node_id"]))
    titles = {key: f"{_label(key)}: {_label(job.get('entrypoint') or 'interactive')}" for key, job in running.items()}
    return Activity(nodes=tuple(found), jobs=titles)


def _is_housekeeping(actor: Json) -> bool:
    name, namespace = actor["class_name"], actor.get("ray_namespace") or ""
    serves = namespace == "serve" and name in _SERVE_PROXIES
    return serves or namespace.startswith("_ray_internal") or name in _HOUSEKEEPING


def _label(text: str) -> str:
    return one_line(mask_text(text), 60)


def _token(client: Client, head: Pod, secret_name: str) -> str:
    secret = client.get(SECRET, head.cluster.namespace, secret_name) if secret_name else None
    return base64.b64decode((secret.get("data") or {}).get("auth_token", "")).decode().strip() if secret else ""


class _Dashboard:
    def __init__(self, client: Client, head: Pod, port: int, token: str) -> None:
        self._client = client
        self._root = f"{POD.path(head.cluster.namespace)}/{quote(head.name)}:{port}/proxy"
        # The API server consumes `Authorization` itself.
        self._headers = {"X-Ray-Authorization": f"Bearer {token}"} if token else {}

    def get(self, path: str, query: dict[str, str]) -> Any:
        options: Json = {"query": query, "headers": self._headers, "timeout": SECONDS, "attempts": 1, "to_pod": True}
        return json_codec.decode(self._client.request("GET", self._root + path, **options))

    def rows(self, resource: str, state: str) -> list[Json]:
        query = {"limit": str(_ROWS), "filter_keys": "state", "filter_predicates": "=", "filter_values": state}
        reply = self.get(f"/api/v0/{resource}", query)
        if not reply["result"]:
            raise _Incomplete(reply.get("msg") or f"it could not list {resource}")
        page = reply["data"]["result"]
        rows: list[Json] = page["result"]
        if trouble := page.get("partial_failure_warning") or page.get("warnings"):
            raise _Incomplete(f"its list of {resource} is incomplete: {trouble}")
        if len(rows) >= _ROWS or (resource == "tasks" and page.get("num_after_truncation", 0) >= _ROWS):
            raise _Incomplete(f"it lists only {_ROWS} of its {resource}")
        return rows
