"""How a trial has its change made: by commands that end, or by a sync that keeps running."""

import json
import time

from tests.integration.faults.trial import PATIENCE_SECONDS, Trial
from tests.integration.faults.writes import is_write
from tests.support.sync import PATIENT
from tests.support.waiting import eventually

_RERUN = ("rerun", "train", "--wait")
_STATE = "raysync.default.state"
# Sync counts as at rest after this long with no write and no news of a pod.
_QUIET_SECONDS = 0.5


class ApplyTrial(Trial):
    """The disturbed program is `apply`, or the command that makes the change's request."""

    def bring_up(self):
        for commit in self.commits[: len(self.change.history)]:
            self.check_out(commit)
            self.apply(*(() if self.change.still_running else ("--wait",)))

    def make_change(self, intercept=None, must_succeed=True):
        if self.change.replaces_head:
            self.witness.consent("ray")
        self.check_out(self.commits[-1])
        self.proxy.intercept = intercept
        result = self.run(self.change.request, None) if self.change.request else self._apply_change(None)
        self.proxy.intercept = None
        if must_succeed and not self.has_missed_a_run():
            assert result.code == 0, f"the run exited with {result.code}\n{result.out}{result.err}"

    def finish(self):
        """What a person would run after a failure."""
        self.free_lease()
        # Repeating a rerun that was recorded could ask for another. The next apply finishes it.
        if "rollback" in self.change.request or (self.change.request and not self.proxy.writes()):
            self.run(self.change.request)
        result = self._apply_change(None)
        if self.has_missed_a_run():
            assert result.code == 1 and "raysync rerun" in result.err, result.err
            result = self.run(_RERUN)
        assert result.code == 0, f"the next apply exited with {result.code}\n{result.out}{result.err}"

    def _apply_change(self, expect):
        return self.apply("--wait", *["--replace-head"] * self.change.replaces_head, expect=expect)


class SyncTrial(Trial):
    """Sync is already running when the commit or the request arrives. If it is killed, another takes its place."""

    keeps_running = True
    _is_running = _is_approved = _has_asked_again = False

    def bring_up(self):
        self.callback(self.stop)
        if not (history := self.commits[: len(self.change.history)]):
            return
        for commit in history[:-1]:
            self.check_out(commit)
            self.apply("--wait")
        self.check_out(history[-1])
        self._start()
        # A job that runs is live already.
        has_to_end = "RayJob" in self.change.workload_kinds and not self.change.still_running
        self._tend(lambda: not has_to_end or any("outcome" in each["memory"]["run"] for each in self.records()))

    def make_change(self, intercept=None, must_succeed=True):
        self.proxy.intercept = intercept
        self.check_out(self.commits[-1])
        # First, or the command would find the Lease free and carry out the request itself.
        if self.change.request:
            self._ask(*self.change.request)
        if not self._is_running:
            self._start()
        self._tend(lambda: self.state() == self.wanted, may_die=not must_succeed)
        self.proxy.intercept = None

    def finish(self):
        """Nobody runs anything. Sync must put right by itself whatever has landed late."""
        self._tend(lambda: self.state() == self.wanted)

    def _start(self):
        # Then a verdict can only be this process's, which shows that it has been through everything.
        self.kube.delete("configmaps", _STATE, self.namespace)
        self.free_lease()
        flags = ("--listen", "127.0.0.1:0", "--interval", "0.5s", "--retry-period", "10s", *PATIENT)
        self.forker.start(self.words("sync", *flags), {"KUBECONFIG": self.proxy.kubeconfig})
        self._is_running = True

    def stop(self):
        if self._is_running:
            self._is_running = False
            self.forker.kill()
            self.forker.wait()

    def _ask(self, *words):
        """Runs a command beside sync, undisturbed. It leaves its request, and does not wait for sync to act."""
        words = [each for each in words if each != "--wait"]
        impatient = () if words[0] == "approve" else ("--lock-timeout", "0s")
        with self.bench.forker() as forker:
            result = forker.run([*words, *impatient], {"KUBECONFIG": self.new_proxy().kubeconfig})
        assert result.code == 0 or "holds the Lease" in result.err, result.err

    def _tend(self, is_done, may_die=False):
        """Returns when sync is at rest, calls the commit live, and `is_done`. Meanwhile it does a person's part."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        seen, look_at = None, 0.0
        while time.monotonic() < deadline:
            time.sleep(0.1)
            if self.forker.has_ended:
                assert may_die, f"sync ended by itself\n{self.forker.err}"
                may_die = False
                eventually(lambda: all(each.status for each in filter(is_write, self.proxy.requests)), PATIENCE_SECONDS)
                self.stop()
                self._start()
            if (news := self._news()) != seen:
                seen, look_at = news, time.monotonic() + _QUIET_SECONDS
            elif time.monotonic() > look_at:
                verdict = self._verdict()
                if _is_final(verdict) and is_done() and self._news() == seen:
                    return
                self._answer(verdict)
                look_at = time.monotonic() + 4 * _QUIET_SECONDS
        self.check(self.wanted, seconds=0)
        raise AssertionError(f"sync did not come to rest, and says {self._verdict()}\n{self.forker.err[-3000:]}")

    def _news(self):
        answered = sum(each.method != "GET" and each.status is not None for each in self.proxy.requests)
        return answered, self.witness.events

    def _verdict(self):
        """What sync says of the commit that is checked out."""
        found = self.kube.get("configmaps", _STATE, self.namespace)
        seen = found and json.loads(found["data"]["state.json"])["state"].get("seen")
        return seen if seen and seen["commit"] == self.commit.id else {}

    def _answer(self, verdict):
        """Each is done only once, so a request that sync loses shows."""
        reason = verdict.get("reason", "")
        if self.change.replaces_head and not self._is_approved and any(each["blocked"] for each in self.records()):
            self._is_approved = True
            self.witness.consent("ray")
            self._ask("approve", "ray", "--yes")
        elif "raysync rerun" in reason and not self._has_asked_again and self.has_missed_a_run():
            self._has_asked_again = True
            self._ask(*_RERUN)


def _is_final(verdict):
    """What a rollback has pinned is never called live."""
    return verdict.get("verdict") == "live" or "by a rollback" in verdict.get("reason", "")


PROGRAMS = {"apply": ApplyTrial, "sync": SyncTrial}
