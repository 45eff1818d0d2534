"""Pods, events and logs -> a cluster's state, its cause and its start-up timeline. No I/O: a PodLookups answers."""
