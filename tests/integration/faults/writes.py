"""Names a run's writes by what they are, so that a name means the same write however soon pods get ready."""

import base64
import gzip
import json
from collections import defaultdict

TAKE, RELEASE = "taking the Lease", "releasing the Lease"
BLOCKED = "the record of a blocked change"
# Every change begins with two writes that wait for no pod.
SECOND_WRITE = "the second write"


def is_write(request):
    if request.is_app_state or request.is_about_history or request.resource == "selfsubjectreviews":
        return False
    changes_something = request.method != "GET" or request.is_drain
    return changes_something and request.resource != "events" and "dryRun" not in request.query


def unpacked(secret):
    """The content of a record or an inventory."""
    (packed,) = secret["data"].values()
    return json.loads(gzip.decompress(base64.b64decode(packed)))


class WriteNames:
    """Give it one run's writes in order. A name means the first write that has it."""

    def __init__(self):
        self._total, self._earlier = 0, defaultdict(list)

    def of(self, request):
        """The write's main name comes first."""
        if request.resource == "leases":
            return [TAKE if request.body["spec"]["holderIdentity"] else RELEASE]
        self._total += 1
        names = _names_of_record(unpacked(request.body)) if writes_a_record(request) else [self._numbered(request)]
        return [*names, SECOND_WRITE] if self._total == 2 else names

    def _numbered(self, request):
        """Such as "DELETE pods 2" or "drain 1". A write that lost a race is made again, under the same number."""
        what = "drain" if request.is_drain else f"{request.method} {request.resource}"
        earlier = self._earlier[what]
        number = 1 + sum(each.status != 409 for each in earlier)
        earlier.append(request)
        return f"{what} {number}"


def points_among(writes):
    """The names of the writes that every undisturbed run of this change makes, given those of one."""
    names, points = WriteNames(), []
    records = [each for each in writes if writes_a_record(each)]
    for request in writes:
        name = names.of(request)[0]
        if name in points and records and request is records[-1]:
            # Pods that get ready together are noted together, so only the last note is certain.
            name = _names_of_record(unpacked(request.body))[-1]
        if name not in points:
            points.append(name)
    return points


def writes_a_record(request):
    return request.resource == "secrets" and "record.json.gz" in (request.body or {}).get("data", {})


def _names_of_record(record):
    if "memory" not in record:
        return [_phase(record), _readiness(record)]
    if run := record["memory"].get("run"):
        waiting = " and a change that waits" if record["blocked"] else ""
        phase = f"ended on {run.get('cluster_name')}" if run["phase"] == "ended" else run["phase"]
        sort, entrypoint = "rerun" if run.get("rerun") else "run", record["target"]["spec"]["entrypoint"]
        return [f"the record of the job {entrypoint} with its {sort} {phase}{waiting}"]
    return [f"the record that remembers {' and '.join(sorted(record['memory'])) or 'nothing'}"]


def _phase(record):
    if record.get("blocked"):
        return BLOCKED
    if record["replacing"]:
        return "the record of a head replacement"
    return "the record of a roll" if record["rolling"] else "the record with nothing under way"


def _readiness(record):
    templates = ", ".join(f"{group} {each}" for group, each in sorted(record["good"].items()))
    return f"the record that notes as ready: {templates}"
