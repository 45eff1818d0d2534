"""Reads which jobs run, and on which nodes their drivers are.

/api/jobs/ says it best, but reads every job that ever ran, one by one, and has no filter that spares it that. Where it
is slow, the same follows from the actors that supervise submitted jobs, and from the live driver processes.
"""

import re
from dataclasses import dataclass, field

from raysync.document import Json
from raysync.masking import mask_outside_text
from raysync.ray.queries import NoAnswer, Page, Query, listing
from raysync.text import count, one_line

ALL_JOBS = Query("/api/jobs/", patience=0.4)
DRIVER_COUNT = Query("/api/component_activities")
LIVE_PROCESSES = listing("workers", "is_alive", "=", "True")

_SUPERVISOR_PREFIX = "_ray_internal_job_actor_"


@dataclass(slots=True)
class Jobs:
    # A description of each running job, by its id.
    titles: dict[str, str] = field(default_factory=dict)
    # Descriptions of drivers, by their node's id or address.
    drivers: dict[str, list[str]] = field(default_factory=dict)

    def add_driver(self, node: str | None, description: str) -> None:
        if node:
            self.drivers.setdefault(node, []).append(description)


def supervised_job(actor: Json) -> str | None:
    """A submitted job has one such actor, from its submission to its end, on the node that runs its command."""
    name: str = actor.get("name") or ""
    return name.removeprefix(_SUPERVISOR_PREFIX) if name.startswith(_SUPERVISOR_PREFIX) else None


def jobs_in_list(listed: list[Json], actors: list[Json]) -> Jobs:
    # A job whose command has not connected to Ray has no driver in the list.
    jobs = Jobs(drivers=_submitted(actors).drivers)
    for job in listed:
        if job["status"] in ("PENDING", "RUNNING"):
            key = str(job.get("submission_id") or job["job_id"])
            jobs.titles[key] = f"{label(key)}: {label(job.get('entrypoint') or 'interactive')}"
            jobs.add_driver((job.get("driver_info") or {}).get("node_ip_address"), _driver_of(key))
    return jobs


def driver_count(reply: Json) -> int:
    """Of connected drivers, submitted or not. Ray leaves out those of its own dashboard."""
    report = reply["driver"]
    if report["is_active"] == "INACTIVE":
        return 0
    if report["is_active"] != "ACTIVE":
        raise NoAnswer(f"it could not count its drivers: {report.get('reason')}")
    number = re.search(r"\d+", report.get("reason") or "")
    return int(number.group()) if number else 1


def jobs_from_processes(actors: list[Json], drivers: int, processes: Page) -> Jobs:
    jobs = _submitted(actors)
    supervised_nodes = set(jobs.drivers)
    unsubmitted = drivers - sum(map(len, jobs.drivers.values()))
    if unsubmitted > 0:
        jobs.titles[f"drivers-{unsubmitted}"] = f"{count(unsubmitted, 'driver')} started without the Jobs API"
    for process in processes.whole() if unsubmitted > 0 else processes.rows:
        if process["worker_type"] == "DRIVER" and process["node_id"] not in supervised_nodes:
            jobs.add_driver(process["node_id"], f"a driver with process id {process['pid']}")
    return jobs


def label(text: str) -> str:
    """A name that a user chose, made fit to print."""
    return one_line(mask_outside_text(text), 60)


def _submitted(actors: list[Json]) -> Jobs:
    jobs = Jobs()
    for actor in actors:
        if key := supervised_job(actor):
            jobs.titles[key] = label(key)
            jobs.add_driver(actor.get("node_id"), _driver_of(key))
    return jobs


def _driver_of(key: str) -> str:
    return f"the driver of job {label(key)}"
