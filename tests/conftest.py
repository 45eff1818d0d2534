import os
import secrets
from pathlib import Path

import pytest

from raysync.masking.known import forget_secrets
from tests.support.app import App
from tests.support.cases import case
from tests.support.cli import Raysync
from tests.support.control_plane import started_control_plane
from tests.support.git import GitRepo
from tests.support.helm import installed_helm
from tests.support.kube import KubeError
from tests.support.operator import RealOperator, StandInOperator
from tests.support.proxy import Proxy
from tests.support.ray import FakeRay
from tests.support.sync import Syncing


@pytest.fixture(autouse=True)
def no_known_secrets():
    """One test's passwords must not be masked in the next test's messages."""
    forget_secrets()


@pytest.fixture(scope="session")
def plain_control_plane():
    with started_control_plane() as running:
        yield running


@pytest.fixture(scope="session")
def control_plane_with_crds():
    """Apart from the plain one, since the RayCluster CRD changes what `--driver auto` means."""
    with started_control_plane(with_crds=True) as running:
        yield running


@pytest.fixture(scope="module")
def control_plane(plain_control_plane):
    """A folder or a file overrides this to run its tests on another one."""
    return plain_control_plane


@pytest.fixture(scope="module")
def sandbox(control_plane):
    return control_plane.sandbox


@pytest.fixture(scope="module")
def kube(control_plane):
    return control_plane.kube


@pytest.fixture
def namespace(kube):
    name = f"test-{secrets.token_hex(4)}"
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    try:
        kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
    except KubeError as error:
        if error.status != 409:  # The controller may be first.
            raise
    yield name
    # Deleting the namespace would cost a request for every kind there is. Only pods take up room.
    kube.request("DELETE", f"/api/v1/namespaces/{name}/pods", {"gracePeriodSeconds": 0})


@pytest.fixture
def proxy(sandbox, namespace, tmp_path_factory):
    running = Proxy(sandbox, namespace, tmp_path_factory.mktemp("proxy") / "kubeconfig")
    yield running
    running.close()


@pytest.fixture
def raysync(proxy, tmp_path_factory):
    runner = Raysync(proxy.kubeconfig, tmp_path_factory.mktemp("raysync"))
    yield runner
    runner.close()


@pytest.fixture
def app(raysync, kube, namespace, tmp_path):
    return App(raysync, kube, namespace, tmp_path)


@pytest.fixture
def sync(app, git_repo):
    return Syncing(app, git_repo)


@pytest.fixture
def ray(proxy, kube, namespace):
    proxy.intercept = fake = FakeRay(kube, namespace)
    return fake


@pytest.fixture
def edit(app, ray, proxy, namespace):
    """Brings up a case's before.yaml, writes its after.yaml, and returns the pods' UIDs."""

    def bring_up(name, *flags):
        before = app.up(case(name, "before.yaml", namespace), flags=flags)
        app.write(case(name, "after.yaml", namespace))
        proxy.clear()
        return before

    return bring_up


@pytest.fixture(params=["stand-in", "real"])
def operator(request, sandbox, kube, namespace, tmp_path):
    if request.param == "real":
        running = RealOperator(sandbox.kubeconfig, namespace, tmp_path / "operator.log")
    else:
        running = StandInOperator(kube, namespace)
    yield running
    running.stop()


@pytest.fixture
def offline_raysync(tmp_path_factory):
    """raysync with no cluster, for tests that need not wait for a sandbox."""
    directory = tmp_path_factory.mktemp("raysync")
    runner = Raysync(directory / "no-kubeconfig", directory)
    yield runner
    runner.close()


@pytest.fixture
def git_repo(tmp_path_factory):
    return GitRepo(tmp_path_factory.mktemp("repo"))


@pytest.fixture(scope="session")
def helm_program():
    return installed_helm()


@pytest.fixture
def helm(helm_program, monkeypatch):
    """Puts the real Helm first on the PATH."""
    monkeypatch.setenv("PATH", str(helm_program.parent), prepend=os.pathsep)
    return helm_program


@pytest.fixture(scope="session")
def conformance_dir():
    if not (directory := os.environ.get("RAYSYNC_CONFORMANCE_DIR")):
        pytest.skip("RAYSYNC_CONFORMANCE_DIR does not name KubeRay's samples and reference output")
    assert Path(directory).is_dir(), f"RAYSYNC_CONFORMANCE_DIR={directory} is no directory"
    return Path(directory)
