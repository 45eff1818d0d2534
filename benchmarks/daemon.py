"""A running `raysync sync` or `raysync ui`, and what can be measured of it."""

import os
import re
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import RAYSYNC, until
from tests.support import pushes, web


class Daemon:
    def __init__(self, process, log):
        self._process, self._log = process, log

    def logged(self, pattern):
        """Waits for the pattern to appear in its output, and returns the match."""

        def found():
            assert self._process.poll() is None, self._log.read_text()[-3000:]
            return re.search(pattern, self._log.read_text())

        until(found)
        return found()

    def send_signal(self, how):
        self._process.send_signal(how)

    def cpu_seconds(self):
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = fields[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self._process.pid}/status").read_text())[1]) / 1024


class Sync(Daemon):
    def await_lease(self):
        self.logged("holding the Lease")
        self._address = self.logged(r"/metrics on (\S+)")[1]

    def report_push(self):
        assert pushes.deliver(self._address, pushes.github()) == 202

    def metric(self, name):
        return float(re.search(rf"(?m)^raysync_{name} (\S+)", web.get(f"http://{self._address}", "/metrics").text)[1])

    def settled_rounds(self):
        """How many rounds it has run, once two seconds have passed without one."""
        last = None
        while last != (last := self.metric("reconcile_duration_seconds_count")):
            time.sleep(2)
        return last


@contextmanager
def running(on, *words, kind=Daemon):
    log = on.sandbox.directory / f"{words[0]}-{uuid.uuid4().hex}.log"
    command = [RAYSYNC, *words, "--listen=127.0.0.1:0", "--kubeconfig", on.sandbox.kubeconfig]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RAYSYNC_")}
    environment |= {
        "RAYSYNC_WEBHOOK_SECRET": pushes.SECRET,
        "RAYSYNC_CACHE_DIR": str(on.sandbox.directory / "raysync-cache"),
    }
    with open(log, "w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        yield kind(process, log)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def syncing(on, repository, namespace):
    """It polls so seldom that only a webhook makes it see a commit."""
    with running(on, "sync", repository.url, "-n", namespace, "--driver=direct", "--interval=1h", kind=Sync) as sync:
        sync.await_lease()
        yield sync


def replacement_delay(on, namespace, victim, successor):
    """The seconds from deleting a worker until it has a replacement, under its own name or as `successor`."""
    started = time.perf_counter()
    on.kube.delete("pods", victim, namespace)

    def replaced():
        # A get by name costs the server next to nothing, whereas a list would be timed along with sync.
        pods = (on.kube.get("pods", name, namespace) for name in (successor, victim))
        return any(pod and "deletionTimestamp" not in pod["metadata"] for pod in pods)

    until(replaced)
    return time.perf_counter() - started
