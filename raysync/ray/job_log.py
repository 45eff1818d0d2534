"""Reads a submitted job's log from Ray's job API."""

from urllib.parse import quote

from raysync.kube.client import Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.ray.access import Access
from raysync.ray.queries import NoAnswer, Query
from raysync.spec.model import Cluster
from raysync.state.pod import Pod

_SECONDS = 8.0


def read_job_log(client: Client, head: Pod, cluster: Cluster | None, job_id: str) -> str:
    """The whole log, unmasked, since the API gives no less. Raises NoAnswer."""
    query = Query(f"/api/jobs/{quote(job_id, safe='')}/logs")
    try:
        # The log itself finds the way in, because the head may be gone before a second question.
        return str(Access(client, head, cluster, query, _SECONDS).ask()["logs"])
    except (ApiError, Unreachable) as error:
        raise NoAnswer(str(error)) from None
    except (KeyError, TypeError):
        raise NoAnswer("its reply is not in the form of Ray's API") from None
