"""Keeps Ray clusters on Kubernetes as Git says."""

__version__ = "0.2.0"
