"""The kuberay driver: the operator makes pods from the RayCluster that raysync writes, and raysync retires them."""

from raysync.drivers.kuberay.driver import conflict, foreign_part, full_restart_reason, moves_for, remarks, removal
from raysync.drivers.kuberay.observing import observe

__all__ = ["conflict", "foreign_part", "full_restart_reason", "moves_for", "observe", "remarks", "removal"]
