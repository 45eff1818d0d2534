"""The direct driver: raysync itself creates and deletes the pods and Services."""

from raysync.drivers.direct.moves import moves_for, removal
from raysync.drivers.direct.observing import conflict, foreign_part, observe, remarks
from raysync.plan.gang.restart import why_gang_starts_over as full_restart_reason

__all__ = ["conflict", "foreign_part", "full_restart_reason", "moves_for", "observe", "remarks", "removal"]
