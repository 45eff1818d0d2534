"""What to tell somebody whose credentials do not allow a read."""

from raysync.problems import Problem, warning
from raysync.state.kinds import Kind

_IN_VIEWER_ROLE = "Ask for the role in deploy/viewer."
_BEYOND_VIEWER_ROLE = "The role in deploy/viewer leaves this out on purpose. Ask for it, or open the view of sync --ui."
# By resource: what is missing without it, and whether the viewer's role has it.
_LOSSES = {
    "pods": ("nothing that runs there is shown", True),
    "services": ("a cluster without pods may be missing", True),
    "secrets": ("commits, blocked changes, and the rolls and CPUs of direct clusters are not shown", False),
    "configmaps": ("the apps' state and history are not shown", True),
    "leases": ("it is not known whether sync runs", True),
    "rayclusters": ("the operator's clusters are known only by their pods", True),
    "rayservices": ("services are known only by their clusters", True),
    "rayjobs": ("jobs are known only by their clusters", True),
    "events": ("the cause of a failure may be missing", True),
    "nodes": ("what a node drain waits for is not shown", False),
    "pods/log": ("the last lines of a container that crashes are not shown", False),
    "pods/proxy": ("the work on each pod is not shown", False),
}


def denial(resource: str, namespace: str) -> Problem:
    loss, is_in_viewer_role = _LOSSES[resource]
    place = "" if resource == "nodes" else f" in namespace {namespace}" if namespace else " in all namespaces"
    remedy = _IN_VIEWER_ROLE if is_in_viewer_role else _BEYOND_VIEWER_ROLE
    if resource != "nodes" and not namespace:
        remedy += " If you may read only some namespaces, name one with -n."
    return warning(f"no permission to read {resource}{place}, so {loss}", remedy)


def denial_of(kind: Kind, namespace: str) -> Problem:
    return denial(kind.plural, namespace)
