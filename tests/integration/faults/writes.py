"""Names a run's writes by what they are, so that a name means the same write however soon pods get ready."""

import base64
import gzip
import json
from collections import defaultdict

TAKE, RELEASE = "taking the Lease", "releasing the Lease"
# Every change begins with two writes that wait for no pod.
SECOND_WRITE = "the second write"


def is_write(request):
    if request.is_app_state or request.is_about_history or request.resource == "selfsubjectreviews":
        return False
    changes_something = request.method != "GET" or request.is_drain
    return changes_something and request.resource != "events" and "dryRun" not in request.query


def record_in(secret):
    return json.loads(gzip.decompress(base64.b64decode(secret["data"]["record.json.gz"])))


class WriteNames:
    """Give it one run's writes in order. A name means the first write that has it."""

    def __init__(self):
        self._total, self._earlier = 0, defaultdict(list)

    def of(self, request):
        """The write's main name comes first."""
        if request.resource == "leases":
            return [TAKE if request.body["spec"]["holderIdentity"] else RELEASE]
        self._total += 1
        names = [_phase(request), _readiness(request)] if _is_record(request) else [self._numbered(request)]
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
    records = [each for each in writes if _is_record(each)]
    for request in writes:
        name = names.of(request)[0]
        if name not in points:
            points.append(name)
        elif records and request is records[-1]:
            # Pods that get ready together are noted together, so only the last note is certain.
            points.append(_readiness(request))
    return points


def _is_record(request):
    return request.resource == "secrets" and "record.json.gz" in request.body.get("data", {})


def _phase(request):
    record = record_in(request.body)
    if record["replacing"]:
        return "the record of a head replacement"
    return "the record of a roll" if record["rolling"] else "the record with nothing under way"


def _readiness(request):
    templates = ", ".join(f"{group} {each}" for group, each in sorted(record_in(request.body)["good"].items()))
    return f"the record that notes as ready: {templates}"
