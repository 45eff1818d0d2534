"""The kuberay driver: the operator makes pods from the RayCluster that raysync writes, and raysync retires them."""

from raysync.plan.kuberay.driver import conflict, everything_goes, foreign_part, moves_for, remarks, removal
from raysync.plan.kuberay.observing import observe

__all__ = ["conflict", "everything_goes", "foreign_part", "moves_for", "observe", "remarks", "removal"]
