"""What Git says during the soak, and random edits to it."""

from collections import Counter
from dataclasses import dataclass

from tests.integration.faults.changes import SURGE
from tests.support.companions import config_map
from tests.support.manifests import cluster, group, head
from tests.support.workloads import application, job, service

# Only this cluster's head is ever replaced, and only its pods may go with work on them.
CONSENTING = "consenting"
_ANNOTATIONS = {
    CONSENTING: {"raysync.dev/replace-head": "always", "raysync.dev/replace-workers": "always"},
    "draining": {},
    "surging": SURGE,
}
_MOST_COMPANIONS = 3


@dataclass
class _Cluster:
    head: str = "100Mi"
    workers: str = "100Mi"
    count: int = 2


class Fleet:
    def __init__(self, chance):
        self._chance = chance
        self.clusters = {name: _Cluster() for name in _ANNOTATIONS}
        # Every edit has a number of its own, which goes into what it changes.
        self._edits = 0
        self.import_path, self.service_memory, self.entrypoint = "shop:v0", "100Mi", "job-0"
        self.companions = ["settings-0"]

    def edit(self):
        """Returns the sort of edit."""
        self._edits += 1
        memory = f"{self._chance.randrange(100, 999)}Mi"
        sort = self._chance.choices(["cluster", "Serve config", "service pod", "job", "companion"], [8, 1, 1, 2, 2])[0]
        if sort == "cluster":
            self._edit_cluster(memory)
        elif sort == "Serve config":
            self.import_path = f"shop:v{self._edits}"
        elif sort == "service pod":
            self.service_memory = memory
        elif sort == "job":
            self.entrypoint = f"job-{self._edits}"
        else:
            self.companions = [*self.companions, f"settings-{self._edits}"][-_MOST_COMPANIONS:]
        return sort

    def _edit_cluster(self, memory):
        name = self._chance.choice(list(_ANNOTATIONS))
        sort = self._chance.choices(["scale", "roll", "head", "remove"], [4, 3, 2, 1])[0]
        if name not in self.clusters:
            self.clusters[name] = _Cluster(workers=memory)
        elif sort == "remove" and len(self.clusters) > 1:
            del self.clusters[name]
        elif sort == "scale":
            self.clusters[name].count = self._chance.randrange(4)
        elif sort == "head" and name == CONSENTING:
            self.clusters[name].head = memory
        else:
            self.clusters[name].workers = memory

    def manifests(self):
        clusters = [
            cluster(
                group(replicas=each.count, memory=each.workers),
                name=name,
                head=head(memory=each.head),
                annotations=_ANNOTATIONS[name],
            )
            for name, each in self.clusters.items()
        ]
        served = [application(import_path=self.import_path)]
        return [
            *clusters,
            service(group(replicas=1, memory=self.service_memory), applications=served),
            job(group(replicas=0), entrypoint=self.entrypoint, shutdownAfterJobFinishes=True),
            *map(config_map, self.companions),
        ]

    def wanted(self):
        """In the form of `Soak.state`."""
        pods = Counter({("shop", True, "1Gi", True): 1, ("shop", False, self.service_memory, True): 1})
        for name, each in self.clusters.items():
            pods += {(name, True, each.head, True): 1, (name, False, each.workers, True): each.count}
        return {
            "pods": pods,
            "serving": self.import_path,
            "last run": self.entrypoint,
            "companions": sorted(self.companions),
        }
