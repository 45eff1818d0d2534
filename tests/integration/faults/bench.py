"""What the trials of a sweep share: a control plane, each change's commits, and processes to fork raysync from."""

import queue
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.integration.faults.forking import Forker
from tests.support.git import GitRepo
from tests.support.manifests import as_yaml


class Commit(NamedTuple):
    path: Path
    id: str


class Bench(ExitStack):
    def __init__(self, sandbox, kube, directory):
        super().__init__()
        self.sandbox, self.kube, self.directory = sandbox, kube, directory
        self._idle, self._commits, self._lock = queue.LifoQueue(), {}, threading.Lock()
        self._first_forker = self.enter_context(closing(Forker(directory, is_patient=True)))

    @contextmanager
    def forker(self):
        try:
            forker = self._idle.get_nowait()
        except queue.Empty:
            with self._lock:
                forker = self.enter_context(closing(self._first_forker.twin(self._new_directory())))
        try:
            yield forker
        finally:
            self._idle.put(forker)

    def commits_of(self, change):
        """Each is a checkout of its own, so that a trial can go from one to the next without running Git."""
        with self._lock:
            if id(change) not in self._commits:
                versions = change.history if change.after is None else [*change.history, change.after]
                self._commits[id(change)] = change, [self._commit(each, change.settings) for each in versions]
            return self._commits[id(change)][1]

    def _commit(self, documents, settings):
        repo = GitRepo(self._new_directory())
        files = {"clusters.yaml": as_yaml(*documents)} | ({"raysync.yaml": settings} if settings else {})
        return Commit(repo.path, repo.commit(files))

    def _new_directory(self):
        return Path(tempfile.mkdtemp(dir=self.directory))
