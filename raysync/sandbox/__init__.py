"""A throwaway Kubernetes on loopback: a real control plane, with simulated nodes on which nothing runs."""

from raysync.sandbox.cluster import Sandbox
from raysync.sandbox.nodes import DEFAULT_NODES, Node

__all__ = ["DEFAULT_NODES", "Node", "Sandbox"]
