"""One app in one namespace, driven through the command line."""

from tests.support.kube import is_ready
from tests.support.manifests import as_yaml
from tests.support.waiting import eventually


class App:
    def __init__(self, raysync, kube, namespace, directory, driver="direct"):
        self.raysync, self.kube, self.namespace = raysync, kube, namespace
        self.file = directory / "clusters.yaml"
        self.driver = driver

    def write(self, *documents):
        """Each document is a manifest, or YAML text."""
        self.file.write_text("\n---\n".join(each if isinstance(each, str) else as_yaml(each) for each in documents))
        return self

    def words(self, command, *flags):
        return [command, self.file, "--driver", self.driver, *flags]

    def plan(self, *flags, expect=0):
        return self.raysync(self.words("plan", *flags), expect=expect)

    def planned(self, *flags):
        return self.plan("-o", "json", *flags).json

    def apply(self, *flags, expect=0):
        return self.raysync(self.words("apply", "--yes", "--timeout", "60s", *flags), expect=expect)

    def up(self, *documents, flags=()):
        """Applies until ready, and returns the pods' UIDs by name."""
        self.write(*documents).apply("--wait", *flags)
        return self.uids()

    def pods(self, group=None):
        return self.kube.pods(self.namespace, f"ray.io/group={group}" if group else "ray.io/cluster")

    def uids(self, group=None):
        return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in self.pods(group)}

    def wait_ready(self, number):
        eventually(lambda: sum(map(is_ready, self.pods())) == number)

    def record(self, cluster="ray"):
        return self.kube.get("secrets", f"raysync.{self.namespace}.{cluster}", self.namespace)
