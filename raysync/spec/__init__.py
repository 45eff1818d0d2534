"""Turns documents into validated, canonical clusters and their hashes."""

from raysync.spec.blocked import with_templates_of
from raysync.spec.canonical_form import canonical
from raysync.spec.checks.drivers import refusals
from raysync.spec.cluster import cluster_from
from raysync.spec.hashing import manifest_digest, template_from
from raysync.spec.loading import load
from raysync.spec.model import HEAD, Cluster, Companion, Desired, Group, Key, Policy, Template
from raysync.spec.quantity import format_quantity, parse_quantity
from raysync.spec.versions import image_version

__all__ = [
    "HEAD",
    "Cluster",
    "Companion",
    "Desired",
    "Group",
    "Key",
    "Policy",
    "Template",
    "canonical",
    "cluster_from",
    "format_quantity",
    "image_version",
    "load",
    "manifest_digest",
    "parse_quantity",
    "refusals",
    "template_from",
    "with_templates_of",
]
