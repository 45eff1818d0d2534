"""Sync replicas that follow one Git repository."""

import re
import urllib.error
import urllib.request

from tests.support.manifests import as_yaml, cluster, group, head
from tests.support.waiting import eventually

QUICK = ["--interval", "0.2s", "--lease-duration", "4s", "--renew-deadline", "3s", "--retry-period", "0.5s"]
# For a test in which a slow machine must not cause a takeover.
PATIENT = ["--lease-duration", "60s", "--renew-deadline", "50s"]


class Syncing:
    def __init__(self, app, git_repo):
        self.app, self.repo = app, git_repo

    def push(self, *documents, **files):
        return self.repo.commit({"clusters.yaml": as_yaml(*documents), **files})

    def start(self, *flags, kubeconfig=None):
        words = ["sync", self.repo.url, "--driver", self.app.driver, "--listen", "127.0.0.1:0", *QUICK, *flags]
        return self.app.raysync.start(words, env={"KUBECONFIG": kubeconfig} if kubeconfig else None)

    def block_a_new_head(self):
        """A replica that asks for approval, and the pods' UIDs from before the change."""
        self.push(cluster(group()))
        replica = self.start()
        self.app.wait_ready(3)
        before = self.app.uids()
        self.push(cluster(group(), head=head(memory="2Gi")))
        logged(replica, "raysync approve")
        return replica, before

    def holder(self):
        lease = self.app.kube.get("leases", "raysync-default", self.app.namespace)
        return lease and lease["spec"].get("holderIdentity")

    def leader(self, replicas):
        """The replica that holds the Lease, once one of these does."""
        return eventually(lambda: next((each for each in replicas if f" as {self.holder()}" in each.err), None))


def logged(replica, text, times=1):
    eventually(lambda: replica.err.count(text) >= times or not replica.running)
    assert replica.err.count(text) >= times, replica.err


def address_of(replica):
    return eventually(lambda: re.search(r"/metrics on ([\d.:]+)", replica.err))[1]


def fetch(replica, path):
    address = address_of(replica)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}{path}") as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def metric(replica, name):
    found = re.search(rf"(?m)^raysync_{re.escape(name)} (\S+)", fetch(replica, "/metrics")[1])
    return found and float(found[1])


def replaced(app, name):
    """Deletes a pod, and waits until its group is whole again."""
    before = app.uids()
    app.kube.delete("pods", name, app.namespace)
    eventually(lambda: len(now := app.uids()) == len(before) and before[name] not in now.values())


def some_time_passes(proxy, renewals=3):
    """Counted in renewals of the Lease, so that a slow machine waits longer."""

    def so_far():
        return sum(each.resource == "leases" and each.method == "PUT" for each in proxy.requests)

    start = so_far()
    eventually(lambda: so_far() >= start + renewals)
