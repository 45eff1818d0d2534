"""The direct driver: raysync itself creates and deletes the pods and Services."""

from raysync.plan.direct.moves import moves_for, removal
from raysync.plan.direct.observing import conflict, foreign_part, observe, remarks
from raysync.plan.gang_restart import why_gang_starts_over as everything_goes

__all__ = ["conflict", "everything_goes", "foreign_part", "moves_for", "observe", "remarks", "removal"]
