"""Takes one look at what a cluster's Ray dashboard lists as running."""

import time
from dataclasses import dataclass

from raysync.document import Json
from raysync.kube.client import Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.masking import mask_outside_text
from raysync.ray.access import Access
from raysync.ray.jobs import (
    ALL_JOBS,
    DRIVER_COUNT,
    LIVE_PROCESSES,
    Jobs,
    driver_count,
    jobs_from_processes,
    jobs_in_list,
)
from raysync.ray.nodes import Lists, activity_from
from raysync.ray.queries import Answers, NoAnswer, NotReached, NoWayToAsk, Page, Query, Reader, listing, page_of
from raysync.ray.usage import CLUSTER_STATUS, NODE_SUMMARY, Usage, usage_in_status, usage_in_summary
from raysync.spec.model import Cluster
from raysync.state.activity import Activity, Answer
from raysync.state.pod import Pod
from raysync.text import one_line

SECONDS = 8.0
# With more past jobs than this, listing them every second is a burden to the head.
_MANY_JOBS = 500
_SLOW_JOBS_SECONDS = 600.0
_REASON_LENGTH = 600

_NODES = listing("nodes", "state", "=", "ALIVE")
# One query for each state, because Ray applies any filter but "=" only after cutting the list, dead actors included.
_ACTORS = [listing("actors", "state", "=", state) for state in ("ALIVE", "PENDING_CREATION", "RESTARTING")]
_TASKS = listing("tasks", "state", "=", "RUNNING")
_PLACEMENT_GROUPS = listing("placement_groups", "state", "!=", "REMOVED", detail=True)


@dataclass(slots=True)
class DashboardNotes:
    """What one look at a head has learned that makes the next one faster."""

    reader: Reader | None = None
    needs_node_summary: bool = False
    # Until then, on the monotonic clock, /api/jobs/ is not asked.
    jobs_slow_until: float = float("-inf")


def ask_ray(client: Client, head: Pod, cluster: Cluster | None, notes: DashboardNotes | None = None) -> Activity:
    """`cluster` is the spec that the head was made from, if that is known."""
    notes = notes or DashboardNotes()
    try:
        notes.reader = notes.reader or Access(client, head, cluster, _NODES, SECONDS).find_reader()
        return activity_from(_Look(notes.reader, notes).lists())
    except NoWayToAsk as error:
        # If a way that worked has closed, there may be another, which the next look will find.
        answer, reason = Answer.FAILED if notes.reader else Answer.UNREACHABLE, str(error)
    except (NoAnswer, ApiError, Unreachable) as error:
        answer, reason = Answer.FAILED, str(error)
    except (KeyError, TypeError, ValueError, AttributeError):
        answer, reason = Answer.FAILED, "its reply is not in the form of Ray's API"
    notes.reader = None
    return Activity(answer, one_line(mask_outside_text(reason), _REASON_LENGTH))


class _Look:
    """Asks at once for all that the last look needed, and afterwards for whatever else turns out to be needed."""

    def __init__(self, reader: Reader, notes: DashboardNotes) -> None:
        self._reader, self._notes = reader, notes
        self._lists_all_jobs = time.monotonic() >= notes.jobs_slow_until
        self._asked = [_NODES, *_ACTORS, _TASKS, _PLACEMENT_GROUPS, CLUSTER_STATUS]
        self._asked.append(ALL_JOBS if self._lists_all_jobs else DRIVER_COUNT)
        if notes.needs_node_summary:
            self._asked.append(NODE_SUMMARY)
        self._answers = reader.read(self._asked, SECONDS)

    def lists(self) -> Lists:
        nodes = self._page(_NODES).whole()
        actors = [actor for query in _ACTORS for actor in self._page(query).whole()]
        tasks, groups = self._page(_TASKS), self._page(_PLACEMENT_GROUPS)
        return Lists(nodes, actors, tasks, groups, self._jobs(actors), self._usage(nodes))

    def _usage(self, nodes: list[Json]) -> dict[str, Usage]:
        usage = usage_in_status(self._answers[CLUSTER_STATUS], nodes)
        self._notes.needs_node_summary = len(usage) < len(nodes)
        if not self._notes.needs_node_summary:
            return usage
        try:
            return usage | usage_in_summary(self._answers_with(NODE_SUMMARY)[NODE_SUMMARY], nodes)
        except NoAnswer:
            if not usage:
                raise
            # It was asked only for the nodes that have just joined.
            return usage

    def _jobs(self, actors: list[Json]) -> Jobs:
        if self._lists_all_jobs:
            try:
                listed = self._answers[ALL_JOBS]
            except NotReached:
                self._note_slow_jobs()
            else:
                if len(listed) > _MANY_JOBS:
                    self._note_slow_jobs()
                return jobs_in_list(listed, actors)
        drivers = driver_count(self._answers_with(DRIVER_COUNT)[DRIVER_COUNT])
        return jobs_from_processes(actors, drivers, self._page(LIVE_PROCESSES) if drivers else Page([]))

    def _note_slow_jobs(self) -> None:
        self._notes.jobs_slow_until = time.monotonic() + _SLOW_JOBS_SECONDS

    def _page(self, query: Query) -> Page:
        return page_of(self._answers_with(query), query)

    def _answers_with(self, query: Query) -> Answers:
        return self._answers if query in self._asked else self._reader.read([query], SECONDS)
