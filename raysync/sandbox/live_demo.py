"""Brings the demo's fleet into its states, with real commits and a real sync that then keeps running."""

import subprocess
import time
from collections.abc import Callable

import yaml

from raysync.kube.client import MERGE_PATCH
from raysync.problems import Failure
from raysync.sandbox import demo_fleet
from raysync.sandbox.cluster import Sandbox
from raysync.sandbox.demo_fleet import Commit, Work
from raysync.sandbox.scratch import Scratch
from raysync.state.app_state import CommitState, Verdict, from_config_map, state_name
from raysync.state.kinds import CONFIG_MAP, POD
from raysync.state.labels import RAY_CLUSTER, RAY_GROUP, RAY_NODE_TYPE
from raysync.text import one_line

APP = "ml-platform"
_STATE_NAMESPACE = "default"
_PATIENCE_SECONDS = 180
_POLL_SECONDS = 0.25


class LiveDemo:
    def __init__(self, sandbox: Sandbox, say: Callable[[str], None]) -> None:
        self._sandbox = sandbox
        self._say = say
        self._scratch = Scratch(sandbox)
        self.repo = self._scratch.repo

    def set_up(self) -> None:
        for name in demo_fleet.NAMESPACES:
            self._sandbox.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        first = self._commit(demo_fleet.FIRST)
        self._start_sync()
        self._await(first, demo_fleet.FIRST.goes_live)
        for work in demo_fleet.WORK:
            self._start(work)
        for commit in demo_fleet.LATER:
            self._await(self._commit(commit), commit.goes_live)
        self._pause()

    def _commit(self, commit: Commit) -> str:
        for cluster in commit.clusters:
            text = yaml.safe_dump(demo_fleet.manifest(cluster), sort_keys=False)
            (self._scratch.clusters / f"{cluster.name}.yaml").write_text(text)
        sha = self._scratch.commit(commit.subject)
        self._say(f"  {sha[:7]} {commit.subject}")
        return sha

    def _start_sync(self) -> None:
        options = ["--app", APP, "--interval", "1s", "--listen", "127.0.0.1:0"]
        options += [f"--allow-namespace={name}" for name in demo_fleet.NAMESPACES]
        self._sandbox.start_program(
            "sync", self._scratch.raysync("sync", self.repo.as_uri(), *options), self._scratch.env
        )

    def _await(self, sha: str, goes_live: bool) -> None:
        """Until sync has seen the commit and, if it is to go live, until it has."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            seen = self._seen()
            if seen and seen.commit == sha and (seen.verdict is Verdict.LIVE or not goes_live):
                return
            self._sandbox.check()
            if time.monotonic() > deadline:
                reason = seen.reason if seen and seen.commit == sha else "sync has not read it"
                raise Failure(f"the demo's commit {sha[:7]} was not live after {_PATIENCE_SECONDS} s: {reason}")
            time.sleep(_POLL_SECONDS)

    def _seen(self) -> CommitState | None:
        stored = self._sandbox.api.get(CONFIG_MAP, _STATE_NAMESPACE, state_name(APP))
        return from_config_map(stored).seen if stored else None

    def _start(self, work: Work) -> None:
        api, namespace = self._sandbox.api, work.cluster.namespace
        member = f"{RAY_GROUP}={work.group.name}" if work.group else f"{RAY_NODE_TYPE}=head"
        pods = api.list_of(POD, namespace, labelSelector=f"{RAY_CLUSTER}={work.cluster.name},{member}")
        for pod, annotations in zip(pods, work.pods, strict=False):
            path, patch = POD.path(namespace, pod["metadata"]["name"]), {"metadata": {"annotations": annotations}}
            api.request("PATCH", path, patch, headers={"Content-Type": MERGE_PATCH})

    def _pause(self) -> None:
        name = f"{demo_fleet.PAUSED.namespace}/{demo_fleet.PAUSED.name}"
        argv = self._scratch.raysync("pause", name, "--app", APP, "--reason", demo_fleet.PAUSE_REASON)
        done = subprocess.run(argv, env=self._scratch.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"the demo could not pause {name}: {one_line(done.stderr, 300)}")
