"""Turns a cluster's spec into the Kubernetes objects that the direct driver creates.

Nothing here does I/O or changes its input. Results share parts with the input and with each other, so copy one before
editing it.
"""

from raysync.render.identity import Identity
from raysync.render.objects import cluster_objects, direct_gang, sample_pod
from raysync.render.pod.names import head_name, worker_name
from raysync.render.pod.pods import head_pod, worker_pods
from raysync.render.pod.token import token_secret
from raysync.render.service import services

__all__ = [
    "Identity",
    "cluster_objects",
    "direct_gang",
    "head_name",
    "head_pod",
    "sample_pod",
    "services",
    "token_secret",
    "worker_name",
    "worker_pods",
]
