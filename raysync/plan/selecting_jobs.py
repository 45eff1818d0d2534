"""The RayJobs that run on a cluster through `clusterSelector`. Ray lists one only once it has been submitted."""

from raysync.plan.lookups import Forbidden, Lookups
from raysync.spec.model import Key
from raysync.state.kinds import RAYJOB


def selecting_jobs(lookups: Lookups, cluster: Key) -> dict[str, str]:
    """Titles of the unfinished ones, whoever owns them, by the id that Ray has or will have for each.

    Without permission to list RayJobs there are none.
    """
    from raysync.state.rayjob import job_status, selected_cluster

    this_second = int(lookups.now().timestamp())
    try:
        rayjobs = lookups.listing(RAYJOB, cluster.namespace, cache_key=this_second)
    except Forbidden:
        return {}
    found = {}
    for rayjob in (each for each in rayjobs if selected_cluster(each) == cluster.name):
        status, metadata = job_status(rayjob), rayjob["metadata"]
        if not status.outcome and "deletionTimestamp" not in metadata:
            found[status.job_id or metadata["uid"]] = f"RayJob {metadata['name']}"
    return found
