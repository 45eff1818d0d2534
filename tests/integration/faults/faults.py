"""What can go wrong during an apply. Each fault runs the disturbed apply, and returns whether it found its moment."""

import json
import threading
from urllib.parse import urlencode

from tests.integration.faults.writes import RELEASE, SECOND_WRITE, TAKE, WriteNames, is_write, points_among
from tests.support.proxy import DropReply, Reply, Stall
from tests.support.waiting import eventually

ATTEMPTS_TO_REACH = 4
# As many as the client makes, so that the layers above it see the error.
_ATTEMPTS = 3
_EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}}


class AtWrite:
    """Acts on the write that has the name `point`, and on up to `times - 1` repeats of it."""

    def __init__(self, point, act, times=1):
        self._point, self._act, self._times = point, act, times
        self._names, self._lock = WriteNames(), threading.Lock()
        self.hit = []

    def __call__(self, request):
        if not is_write(request):
            return None
        with self._lock:
            due = _target(request) == _target(self.hit[0]) if self.hit else self._point in self._names.of(request)
            if not due or len(self.hit) == self._times:
                return None
            self.hit.append(request)
        return self._act()


def _target(request):
    return request.method, request.path, (request.body or {}).get("metadata", {}).get("name")


def is_list(request):
    return request.method == "GET" and "limit" in request.query


def is_watch(request):
    return "watch" in request.query


def kill(trial, point):
    """The write itself still lands."""
    trial.apply(fault := AtWrite(point, trial.forker.kill))
    eventually(lambda: all(each.status for each in fault.hit))
    return bool(fault.hit)


def passing(action, times=1):
    """A fault that apply must ride out by itself."""

    def disturb(trial, point):
        trial.apply(fault := AtWrite(point, lambda: action, times), expect=0)
        return bool(fault.hit)

    return disturb


def stall(trial, point):
    """Holds the write until the run has given up on it and ended. It lands after all that followed it."""
    trial.apply(fault := AtWrite(point, Stall), expect=0)
    trial.proxy.release()
    eventually(lambda: all(each.status for each in fault.hit))
    return bool(fault.hit)


def failed_list(trial, resource):
    trial.apply(lambda request: Reply(500) if is_list(request) and request.resource == resource else None)
    return any(each.status == 500 for each in trial.proxy.requests)


def _stale_list(trial, resource, version):
    served = []

    def intercept(request):
        if served or not is_list(request) or request.resource != resource:
            return None
        served.append(request)
        query = request.query | {"resourceVersion": version, "resourceVersionMatch": "Exact"}
        return Reply(200, trial.kube.request("GET", f"{request.path}?{urlencode(query)}"))

    trial.apply(intercept)
    return bool(served)


def list_from_before_the_cluster(trial, resource):
    return _stale_list(trial, resource, trial.when_empty)


def list_from_before_a_killed_run(trial, resource):
    killed = kill(trial, SECOND_WRITE)
    trial.free_lease()
    return _stale_list(trial, resource, trial.when_prepared) and killed


def expired_watch(trial, resource):
    expired = []

    def intercept(request):
        if expired or not is_watch(request) or request.resource != resource:
            return None
        expired.append(request)
        return Reply(200, json.dumps(_EXPIRED) + "\n")

    trial.apply(intercept, expect=0)
    return bool(expired)


AT_WRITES = {
    "stall": stall,
    "kill": kill,
    "lost-reply": passing(DropReply),
    "409": passing(Reply(409)),
    "429": passing(Reply(429, headers={"Retry-After": "1"})),
    "500": passing(Reply(500), _ATTEMPTS),
}
AT_LISTS = {"failed-list": failed_list}
AT_OWN_LISTS = {"empty-list": list_from_before_the_cluster, "stale-list": list_from_before_a_killed_run}
AT_WATCHES = {"expired-watch": expired_watch}
FAULTS = AT_WRITES | AT_LISTS | AT_OWN_LISTS | AT_WATCHES


def cases(proxy, with_lease):
    """Every (fault, point) for the undisturbed run that the proxy saw."""
    writes = [*points_among(proxy.writes()), *((TAKE, RELEASE) if with_lease else ())]
    lists, watches = (sorted({each.resource for each in proxy.requests if test(each)}) for test in (is_list, is_watch))
    # No trial changes these, so an old list of them would be a true one.
    own = [each for each in lists if each not in ("nodes", "resourcequotas")]
    families = (AT_WRITES, writes), (AT_LISTS, lists), (AT_OWN_LISTS, own), (AT_WATCHES, watches)
    return [(name, point) for names, points in families for name in names for point in points]


def until_reached(attempt):
    """Repeats a trial until it returns that its fault was injected. Returns how many attempts that took."""
    for number in range(1, ATTEMPTS_TO_REACH + 1):
        if attempt():
            return number
    raise AssertionError(f"the point was not reached in {ATTEMPTS_TO_REACH} attempts, so the fault was never injected")
