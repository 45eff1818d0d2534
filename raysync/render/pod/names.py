"""Names of pods. None is random: a retried create must conflict rather than make a second pod."""

import re

from raysync.spec.model import Template

_MAX_LENGTH = 63
_NOT_IN_DNS_LABEL = re.compile(r"[^a-z0-9-]")


def head_name(cluster_name: str) -> str:
    return f"{cluster_name}-head"


def worker_name(template: Template, ordinal: int, host: int = 0) -> str:
    place = f"{ordinal}-{host}" if template.hosts > 1 else str(ordinal)
    return _name(f"{template.body['cluster']['name']}-{template.group}", template, place)


def replica_name(template: Template, ordinal: int) -> str:
    """What the hosts of one multi-host replica have in common."""
    return _name(template.group, template, str(ordinal))


def _name(stem: str, template: Template, place: str) -> str:
    # The hash covers the cluster's and the group's full names, so stems that are cut alike still give distinct names.
    suffix = f"-{template.hash.rpartition('-')[2][:8]}-{place}"
    return _NOT_IN_DNS_LABEL.sub("-", stem.lower())[: _MAX_LENGTH - len(suffix)].strip("-") + suffix
