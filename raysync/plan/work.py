"""Whether Ray has work on a pod or a cluster. Ray is asked at most once, and only if a decision depends on it."""

from collections.abc import Mapping, Sequence

from raysync.lazy import lazy
from raysync.plan.lookups import Lookups
from raysync.problems import Problem, warning
from raysync.spec.model import Cluster
from raysync.state.activity import Activity, Answer
from raysync.state.pod import Pod
from raysync.text import count, some

_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")


class Work:
    """One round's view of what runs on a cluster. What Ray should have told and did not counts as running."""

    def __init__(self, lookups: Lookups, running: Cluster | None, head: Pod | None, pods: Sequence[Pod]) -> None:
        """`running` is the spec that the head was made from, as far as that is known."""
        self._lookups, self._running, self._head, self._pods = lookups, running, head, pods

    @lazy
    def activity(self) -> Activity:
        cluster, head = self._running, self._head
        if not head or not head.alive or not head.ray_running:
            # Without Redis, all work ended with the head.
            if cluster and cluster.fault_tolerant and any(pod.alive and pod.ray_running for pod in self._pods):
                return Activity(Answer.FAILED, "the head is down, and with GCS fault tolerance work goes on without it")
            return Activity()
        if not cluster:
            return self._lookups.activity(head, 8265, "")
        params = cluster.head.template.body.get("rayStartParams", {})
        if params.get("include-dashboard", "").lower() == "false" or params.get("dashboard-host") in _LOCAL_HOSTS:
            return Activity(Answer.UNREACHABLE, "its dashboard is off or listens only on loopback")
        return self._lookups.activity(head, cluster.dashboard_port, cluster.token_secret)

    def on(self, pod: Pod) -> tuple[str, ...]:
        if not pod.alive or not pod.ray_running:
            return ()
        if self.activity.answer is Answer.FAILED:
            return (self._unknown,)
        return tuple(work for node in self.activity.nodes_of(pod) for work in node.work)

    @property
    def jobs(self) -> Mapping[str, str]:
        """Silence from a running Ray counts as a job."""
        return {"unknown": self._unknown} if self.activity.answer is Answer.FAILED else self.activity.jobs

    @property
    def confirmed(self) -> bool:
        return self.activity.answer is Answer.KNOWN

    def summary(self) -> str:
        """All that runs, as the object of "ends"; "" if nothing is known to."""
        if self.activity.answer is Answer.FAILED:
            return self._unknown
        if jobs := list(self.jobs.values()):
            return f"{count(len(jobs), 'running job')} ({some(jobs)})"
        return some([work for node in self.activity.nodes for work in node.work])

    def warnings(self) -> list[Problem]:
        if "activity" not in vars(self) or self.activity.answer is not Answer.UNREACHABLE:
            return []
        return [warning(f"Ray cannot be asked what is running, so pods count as idle: {self.activity.reason}")]

    @property
    def _unknown(self) -> str:
        return f"whatever may be running (Ray did not answer: {self.activity.reason})"
