"""Kueue's rules for Ray workloads, as of Kueue 0.17.

They read a *workload*: a mapping with the queued object's `metadata`, and under `spec` the spec of its Ray cluster.
A RayCluster is one as it stands. Nothing here knows a driver or a kind.
"""
