"""The plan is the truth: what was shown bounds what a run deletes, however often it plans again."""

from collections import Counter
from collections.abc import Collection, Iterable

from raysync.plan.model import Bounds
from raysync.plan.steps import Step, Verb
from raysync.problems import Problem
from raysync.state.kinds import POD
from raysync.state.pod import Pod
from raysync.text import group_title
from raysync.values import replace


class DeletionBudget:
    def __init__(self, bounds: Bounds, known: Collection[str]) -> None:
        """`known` are the UIDs of the pods that existed when the plan was made."""
        self._bounds, self._known = bounds, known
        self._spent: dict[str, tuple[str, str]] = {}
        self._made: set[str] = set()

    def objection(self, steps: Iterable[Step]) -> Problem | None:
        # A drain can end its pod too. It is not spent, since Ray may refuse and another pod go instead.
        steps = [replace(step, ends=(step.drain.pod,)) if step.drain else step for step in steps]
        counted = self._spent | self._charged(steps)
        for (group, pod_hash), number in Counter(counted.values()).items():
            if number > self._bounds[group, pod_hash]:
                cause = (
                    f"the cluster changed, and going on would delete more of {group_title(group)} than the plan showed"
                )
                return Problem(cause, "Plan and apply again.")
        return None

    def knew(self, pod: Pod) -> bool:
        return pod.uid in self._known

    def spend(self, steps: Collection[Step]) -> None:
        self._spent |= self._charged(steps)
        self._made |= {step.key.name for step in steps if step.kind == POD and step.verb is Verb.CREATE}

    def _charged(self, steps: Iterable[Step]) -> dict[str, tuple[str, str]]:
        return {pod.uid: (pod.group, pod.hash) for step in steps for pod in step.ends if not self._is_free(pod)}

    def _is_free(self, pod: Pod) -> bool:
        """A pod that was healed during the run stands in for one that the plan counted, or that was already lost."""
        healed = pod.uid not in self._known and (pod.name in self._made or self._bounds[pod.group, pod.hash] > 0)
        return healed or not pod.alive
