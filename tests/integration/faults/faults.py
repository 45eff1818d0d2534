"""What can go wrong during a change. Each fault sees the change through, and returns whether it found its moment."""

import json
import threading
import time
from collections import Counter
from functools import partial
from itertools import cycle, product
from urllib.parse import urlencode

from tests.integration.faults.changes import CHANGES
from tests.integration.faults.trial import PATIENCE_SECONDS
from tests.integration.faults.writes import BLOCKED, RELEASE, SECOND_WRITE, TAKE, WriteNames, is_write, points_among
from tests.support.proxy import Drop, DropReply, Reply, Stall
from tests.support.waiting import eventually

ATTEMPTS_TO_REACH = 4
# As many as the client makes, so that the layers above it see the error.
_ATTEMPTS = 3
# Sync lists when it starts, and again when it has taken the Lease.
_LISTS_AT_START = 2
_GONE = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}
_EXPIRED = Reply(200, json.dumps({"type": "ERROR", "object": _GONE}) + "\n")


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


def _await_answers(fault):
    eventually(lambda: all(each.status for each in fault.hit), PATIENCE_SECONDS)


def _kill(trial, point):
    trial.make_change(fault := AtWrite(point, trial.kill), must_succeed=False)
    _await_answers(fault)
    return bool(fault.hit)


def kill(trial, point):
    """The write itself still lands."""
    was_injected = _kill(trial, point)
    trial.finish()
    return was_injected


def _ride_out(trial, intercept):
    """The disturbed run must finish the change by itself. Another follows only where it could start a job twice."""
    trial.make_change(intercept)
    if trial.change.request or "RayJob" in trial.change.workload_kinds:
        trial.finish()


def passing(action, times=1):
    def disturb(trial, point):
        _ride_out(trial, fault := AtWrite(point, lambda: action, times))
        return bool(fault.hit)

    return disturb


def stall(trial, point):
    """Holds the write until the run has given up on it and finished. It lands after all that followed it."""
    trial.make_change(fault := AtWrite(point, Stall))
    trial.proxy.release()
    _await_answers(fault)
    trial.finish()
    return bool(fault.hit)


def lost_watches(trial, point):
    """Every connection closes before the write is sent on, and no watch can go on from where it was."""

    def cut():
        trial.proxy.cut()
        trial.proxy.restore()
        return Drop

    fault, expired = AtWrite(point, cut), set()

    def intercept(request):
        if fault.hit and is_watch(request) and request.resource not in expired:
            expired.add(request.resource)
            return _EXPIRED
        return fault(request)

    _ride_out(trial, intercept)
    return bool(expired)


def failed_list(trial, resource):
    def intercept(request):
        return Reply(500) if is_list(request) and request.resource == resource else None

    trial.make_change(intercept, must_succeed=False)
    was_injected = any(each.status == 500 for each in trial.proxy.requests)
    trial.finish()
    return was_injected


def _stale_list(trial, resource, version):
    served = []

    def intercept(request):
        if served or not is_list(request) or request.resource != resource:
            return None
        served.append(request)
        return _as_it_was(trial, request, version)

    trial.make_change(intercept, must_succeed=False)
    trial.finish()
    return bool(served)


def _as_it_was(trial, request, version):
    query = request.query | {"resourceVersion": version, "resourceVersionMatch": "Exact"}
    return Reply(200, trial.kube.request("GET", f"{request.path}?{urlencode(query)}"))


def list_from_before_the_cluster(trial, resource):
    return _stale_list(trial, resource, trial.when_empty)


def list_from_before_a_killed_run(trial, resource):
    killed = _kill(trial, SECOND_WRITE)
    trial.free_lease()
    return _stale_list(trial, resource, trial.when_prepared) and killed


class AtLists:
    """Answers the first `times` lists of a resource, for each selector. Those of one cluster's pods are left alone."""

    def __init__(self, resource, answer, times):
        self._resource, self._answer, self._times = resource, answer, times
        self._lock = threading.Lock()
        self.hit = Counter()

    def __call__(self, request):
        selector = request.query.get("labelSelector", "")
        if not is_list(request) or not request.path.endswith(f"/{self._resource}") or "ray.io/cluster=" in selector:
            return None
        with self._lock:
            if self.hit[selector] == self._times:
                return None
            self.hit[selector] += 1
        return self._answer(request)


def failed_lists_at_start(trial, resource):
    """Only once it has the Lease. Before that, a failed list makes sync exit."""
    fault, leads = AtLists(resource, lambda _: Reply(500), _ATTEMPTS), threading.Event()

    def intercept(request):
        if request.resource == "leases" and request.method != "GET" and not leads.is_set():
            # A list that the standby has under way would not be made again.
            time.sleep(1)
            leads.set()
        return fault(request) if leads.is_set() else None

    trial.stop()
    trial.make_change(intercept)
    return _ATTEMPTS in fault.hit.values()


def empty_lists_at_start(trial, resource):
    fault = AtLists(resource, partial(_as_it_was, trial, version=trial.when_empty), _LISTS_AT_START)
    trial.stop()
    trial.make_change(fault)
    return bool(fault.hit)


def stale_lists_after_a_kill(trial, resource):
    killing = AtWrite(SECOND_WRITE, trial.kill)
    stale = AtLists(resource, partial(_as_it_was, trial, version=trial.when_prepared), _LISTS_AT_START)
    trial.make_change(lambda request: stale(request) if killing.hit else killing(request), must_succeed=False)
    return bool(stale.hit)


def expired_watch(trial, resource):
    expired = []

    def intercept(request):
        if expired or not is_watch(request) or request.resource != resource:
            return None
        expired.append(request)
        return _EXPIRED

    _ride_out(trial, intercept)
    return bool(expired)


AT_EVERY_WRITE = {"kill": kill, "lost-reply": passing(DropReply)}
# The client handles each of these in one place, whatever the write.
TAKING_TURNS = {
    "409": passing(Reply(409)),
    "429": passing(Reply(429, headers={"Retry-After": "1"})),
    "500": passing(Reply(500), _ATTEMPTS),
    "stall": stall,
}
UNDER_SYNC = {"lost-watches": lost_watches}
AT_LISTS = {"failed-list": failed_list}
AT_OWN_LISTS = {"empty-list": list_from_before_the_cluster, "stale-list": list_from_before_a_killed_run}
AT_WATCHES = {"expired-watch": expired_watch}
# A sync that is running lists nothing, so in these a new one meets the change.
AT_SYNCS_LISTS = {
    "failed-start": failed_lists_at_start,
    "empty-start": empty_lists_at_start,
    "stale-start": stale_lists_after_a_kill,
}
FAULTS = AT_EVERY_WRITE | TAKING_TURNS | UNDER_SYNC | AT_LISTS | AT_OWN_LISTS | AT_WATCHES | AT_SYNCS_LISTS


def cases(proxy, scene, chance, is_quick):
    """Every (fault, point) for the undisturbed run that the proxy saw."""
    change = CHANGES[scene.change]
    writes = [each for each in points_among(proxy.writes()) if each != BLOCKED or change.has_to_wait]
    # The Lease is taken and released in the same way whatever the change. Sync keeps it.
    if scene.change == "create":
        writes += [TAKE, RELEASE] if scene.program == "apply" else [TAKE]
    found = list(product(AT_EVERY_WRITE, writes))
    written = {each.resource for each in proxy.writes()}
    if scene.program == "sync":
        # Every plan rests on the pods, also where only the operator writes them.
        listed = sorted(written - {"leases", "events"} | {"pods"})
        return found + _in_turn([*TAKING_TURNS, *UNDER_SYNC], writes, chance) + list(product(AT_SYNCS_LISTS, listed))
    # Events are read only to explain pods that are slow to start.
    requests = [each for each in proxy.requests if each.resource != "events"]
    lists, watches = (sorted({each.resource for each in requests if test(each)}) for test in (is_list, is_watch))
    # No trial changes these, so an old list of them would be a true one.
    own = [each for each in lists if each not in ("nodes", "resourcequotas")]
    reads = [(AT_LISTS, lists), (AT_OWN_LISTS, own), (AT_WATCHES, watches)]
    if change.gets_every_fault and (scene.change == "create" or not is_quick):
        return found + [case for faults, points in [(TAKING_TURNS, writes), *reads] for case in product(faults, points)]
    # Repeating a rerun that has started asks for another.
    left_out = "stale-list" if "rerun" in change.request else None
    at_reads = [case for faults, points in reads for case in product(faults, points) if case[1] in written]
    return found + _in_turn(TAKING_TURNS, writes, chance) + [case for case in at_reads if case[0] != left_out]


def _in_turn(faults, points, chance):
    return list(zip(cycle(chance.sample(list(faults), len(faults))), points))


def until_reached(attempt):
    """Repeats a trial until it returns that its fault was injected. Returns how many attempts that took."""
    for number in range(1, ATTEMPTS_TO_REACH + 1):
        if attempt():
            return number
    raise AssertionError(f"the point was not reached in {ATTEMPTS_TO_REACH} attempts, so the fault was never injected")
