"""Whether a worker fails because its Ray or Python is not the head's."""

import re

from raysync.health.evidence import Evidence, Sighting
from raysync.health.model import Cause, Code, cause
from raysync.spec import image_version

# `ray start` lists both versions, the cluster's first. `ray health-check` compares only Ray's.
_FROM_START = re.compile(r"Version mismatch:.*?Ray: (\S+)\s+Python: (\S+).*?Ray: (\S+)\s+Python: (\S+)", re.DOTALL)
_FROM_CHECK = re.compile(r"Ray version mismatch: cluster has Ray version (\S+) but local Ray version is (\S+)")
_STEP = "Give the head and every group the same Ray and Python versions."


def logged_mismatch(lines: list[str]) -> Cause | None:
    text = "\n".join(lines)
    if found := _FROM_START.search(text):
        versions = [("Ray", found[3], found[1]), ("Python", found[4], found[2])]
    elif found := _FROM_CHECK.search(text):
        versions = [("Ray", found[2], found[1])]
    else:
        return None
    differences = "; ".join(
        f"{name} {own} and the head {name} {other}" for name, own, other in versions if own != other
    )
    return cause(Code.VERSION_MISMATCH, f"it runs {differences or 'other versions'}", [found[0]], _STEP, final=True)


def likely_mismatch(evidence: Evidence, pod: Sighting, *, final: bool = False) -> Cause | None:
    """For a worker whose log tells nothing. The images' tags are a likely reason, and no proof."""
    ours, theirs = (image_version(each.ray.spec.get("image", "")) if each else "" for each in (pod, evidence.head))
    if not ours or not theirs or ours == theirs:
        return None
    summary = f"it does not join, most likely because its image has Ray {ours} and the head's {theirs}"
    return cause(Code.VERSION_MISMATCH, summary, ["no log confirms it"], _STEP, final=final)
