"""Bounds on charts and their renders, far above real use."""

from raysync.limits import MIB

HELM_SECONDS = 30
HELM_BYTES = 2048 * MIB
HELM_PROCESSES = 4
# What the archives of one chart unpack to.
UNPACKED_BYTES = 100 * MIB
CHART_ENTRIES = 20_000
# Dependencies of dependencies.
CHART_DEPTH = 10
RENDER_CACHE_BYTES = 128 * MIB
RENDER_CACHE_FILES = 5_000
