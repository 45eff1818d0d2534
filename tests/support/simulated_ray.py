"""Ray in memory: what a test says is running, told to the planner as the dashboard would tell it."""

from raysync.state.activity import Activity, Answer, RayNode


class SimulatedRay:
    def __init__(self):
        self.busy = set()  # Names of the pods that hold an actor.
        self.jobs = []
        self.answer = Answer.KNOWN
        self.questions = 0

    def activity(self):
        self.questions += 1
        if self.answer is not Answer.KNOWN:
            return Activity(self.answer, "simulated")
        nodes = tuple(RayNode(frozenset({name}), ("actor Trainer",)) for name in sorted(self.busy))
        return Activity(nodes=nodes, jobs={job: job for job in self.jobs})

    def pod_ended(self, name):
        self.busy.discard(name)
