"""What /metrics serves. Names and labels are a contract."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"raysync_{name}", meaning, registry=registry)

        def durations(name: str, meaning: str) -> Histogram:
            return Histogram(f"raysync_{name}_duration_seconds", meaning, buckets=_SECONDS, registry=registry)

        self.leader = gauge("leader", "1 while this replica holds the Lease.")
        self.revision = Info("raysync_revision", "The commit that was read last.", registry=registry)
        self.last_success = gauge(
            "last_success_timestamp_seconds", "When the leader last found the source valid and no cluster failing."
        )
        self.clusters = gauge("clusters", "Clusters that this replica tends.")
        self.drifted = gauge("drifted_clusters", "Clusters that differ from the source.")
        self.blocked = gauge("blocked_clusters", "Clusters with a blocked change.")
        self.paused = gauge("paused_clusters", "Clusters that are paused.")
        self.workloads = gauge("workloads", "RayServices and RayJobs that this replica tends.")
        self.drifted_workloads = gauge("drifted_workloads", "Workloads that differ from the source.")
        self.blocked_workloads = gauge("blocked_workloads", "Workloads with a blocked change.")
        self.paused_workloads = gauge("paused_workloads", "Workloads that are paused.")
        self.failed_workloads = gauge("failed_workloads", "Services that cannot deploy, and jobs that have failed.")
        self.fights = gauge("fights", "Objects whose drift keeps coming back, so that it is undone ever more slowly.")
        self.source_errors = gauge("source_errors", "Errors in the source as it stands, being unreachable included.")
        self.errors = Counter("raysync_errors", "Failures, by where they arose.", ["kind"], registry=registry)
        self.requests = Counter("raysync_writes", "Writes that were accepted.", ["verb", "kind"], registry=registry)
        self.notifications = Counter(
            "raysync_notifications", "Messages for --notify, by what became of them.", ["outcome"], registry=registry
        )
        self.reconcile = durations("reconcile", "How long one round for one cluster took.")
        self.source = durations("source", "How long one look at the source took.")
        for kind in ("source", "kubernetes", "cluster", "workload", "lease"):
            self.errors.labels(kind)
