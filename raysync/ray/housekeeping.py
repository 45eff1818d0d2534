"""Tells the actors that Ray's libraries leave running for the cluster's life from the user's."""

from raysync.document import Json

# The namespace in which Ray makes each class. In any other, a class of that name is the user's.
_NAMESPACES = {
    # Ray Data.
    "_StatsActor": "_dataset_stats_actor",
    "_StatsSummaryActor": "_dataset_stats_summary_actor",
    "_UsageCollectionActor": "DataUsageCollectionActor",
    "ActorLocationTracker": "ActorLocationTracker",
    "AutoscalingRequester": "AutoscalingRequester",
    "AutoscalingCoordinator": "AutoscalingCoordinator",
    "_AutoscalingCoordinatorActor": "AutoscalingCoordinator",
    # Ray Train.
    "TrainStateActor": "_train_state_actor",
    # Ray LLM.
    "TelemetryAgent": "llm_serve_telemetry",
    "_TelemetryAgent": "llm_batch_telemetry",
    # Ray Serve puts one of these on every node.
    "ProxyActor": "serve",
    "HTTPProxyActor": "serve",
    "HAProxyManager": "serve",
}


def is_housekeeping(actor: Json) -> bool:
    class_name, namespace = actor["class_name"], actor.get("ray_namespace") or ""
    if namespace.startswith("_ray_internal"):
        return True
    # Ray Data makes this one in the namespace of whichever job comes first.
    if (class_name, actor.get("name")) == ("_MemActor", "mem_tracing_actor"):
        return True
    if not namespace:
        return class_name in _NAMESPACES and class_name.startswith("_")
    return _NAMESPACES.get(class_name) == namespace
