"""End-to-end tests use only the cluster that RAYSYNC_E2E_KUBECONFIG names, and need kubectl on the PATH."""

import os
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.support.cli import Raysync
from tests.support.kube import Kube
from tests.support.operator import RealOperator, install_crds, real_binary
from tests.support.web import OpenPage, view_url

EXAMPLES = Path(__file__).parents[2] / "examples/clusters"


def run(*argv, stdin=None, cwd=None):
    ignored = ("RAYSYNC_", "KUBECONFIG", "GIT_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    done = subprocess.run(argv, input=stdin or "", cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{argv} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


@dataclass
class RealCluster:
    """One fresh namespace, and a Git repository to apply to it."""

    kubeconfig: str
    image: str
    namespace: str
    repository: Path
    # Not `auto`, which a RayCluster CRD in the cluster would turn into kuberay.
    driver: str = "direct"

    def example(self, name):
        manifest = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
        for group in (manifest["spec"]["headGroupSpec"], *manifest["spec"]["workerGroupSpecs"]):
            group["template"]["spec"]["containers"][0]["image"] = self.image
        return manifest

    def commit(self, *documents):
        (self.repository / "cluster.yaml").write_text(yaml.safe_dump_all(documents))
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
        run("git", "add", ".", cwd=self.repository)
        run("git", *author, "commit", "-qm", "Change the cluster", cwd=self.repository)

    def raysync(self, *arguments):
        program = (sys.executable, "-m", "raysync")
        driver = ("--driver", self.driver) if arguments[0] in ("plan", "apply", "sync") else ()
        return run(*program, *arguments, *driver, "-n", self.namespace, "--kubeconfig", self.kubeconfig)

    def apply(self, *options):
        return self.raysync("apply", self.repository.as_uri(), "--yes", "--wait", "--timeout", "4m", *options)

    def kubectl(self, *arguments, stdin=None):
        return self.kubectl_anywhere("-n", self.namespace, *arguments, stdin=stdin)

    def kubectl_anywhere(self, *arguments, stdin=None):
        return run("kubectl", "--kubeconfig", self.kubeconfig, *arguments, stdin=stdin)

    def python(self, pod, code):
        """The last line that `code` prints in the pod's Ray container."""
        return self.kubectl("exec", "-i", pod, "--", "python", "-", stdin=code).splitlines()[-1]


@pytest.fixture
def real(tmp_path):
    kubeconfig, image = os.environ.get("RAYSYNC_E2E_KUBECONFIG"), os.environ.get("RAYSYNC_E2E_IMAGE")
    if not (kubeconfig and image):
        pytest.skip("RAYSYNC_E2E_KUBECONFIG and RAYSYNC_E2E_IMAGE are not both set")
    cluster = RealCluster(kubeconfig, image, f"raysync-e2e-{uuid.uuid4().hex[:8]}", tmp_path)
    run("git", "init", "-qb", "main", cwd=tmp_path)
    cluster.kubectl("create", "namespace", cluster.namespace)
    try:
        cluster.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=60s")
        yield cluster
    finally:
        # The next test needs the room that these pods take, but not the slower removal of the namespace.
        cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
        cluster.kubectl("delete", "pods", "--all", "--grace-period=1")


@pytest.fixture
def open_page(real, tmp_path_factory):
    """Opens a workload's page in the web view, and keeps it open until the test ends."""
    with ExitStack() as stack:
        program = stack.enter_context(closing(Raysync(real.kubeconfig, tmp_path_factory.mktemp("ui"))))
        view = program.start("ui", "-n", real.namespace, "--listen=127.0.0.1:0")
        yield lambda kind, name: stack.enter_context(
            closing(OpenPage(view_url(view), f"/{kind}/{real.namespace}/{name}"))
        )


@pytest.fixture
def admin(real):
    kube = Kube(real.kubeconfig)
    yield kube
    kube.close()


@pytest.fixture
def operator(real, admin, tmp_path_factory, request, monkeypatch):
    """The cluster's own if it has one, since two would fight. An indirect parameter gives it variables."""
    variables = getattr(request, "param", {})
    images = [each["spec"]["template"]["spec"]["containers"][0]["image"] for each in admin.list("deployments")]
    if any("kuberay/operator" in image for image in images):
        if variables:
            pytest.skip("it needs an operator with settings of its own")
        yield
        return
    real_binary()
    if not admin.get("customresourcedefinitions", "rayclusters.ray.io"):
        install_crds(admin)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # Outside the cluster it reaches Ray's dashboards only through the API server.
    log = tmp_path_factory.mktemp("operator") / "log"
    running = RealOperator(real.kubeconfig, real.namespace, log, "-use-kubernetes-proxy")
    yield
    running.stop()
