"""Batch schedulers bring CRDs and bind pods of their own, so these tests have control planes to themselves."""

import os
import subprocess

import pytest

from tests.support.kube import Kube
from tests.support.operator import definition, install, install_crds
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def sandbox():
    from raysync.sandbox import Node, Sandbox

    with Sandbox(nodes=[Node("only", cpu="16", memory="64Gi")]) as running:
        yield running


@pytest.fixture(scope="module")
def kube(sandbox):
    admin = Kube(sandbox.kubeconfig)
    yield admin
    admin.close()


@pytest.fixture(scope="module")
def kuberay_crds(kube):
    install_crds(kube)


@pytest.fixture(scope="module")
def volcano_crd(kube):
    install(kube, definition("PodGroup", "scheduling.volcano.sh", "v1beta1"))


@pytest.fixture(scope="module")
def yunikorn(request, tmp_path_factory):
    if not (binary := os.environ.get("RAYSYNC_YUNIKORN")):
        pytest.skip("RAYSYNC_YUNIKORN does not name the YuniKorn scheduler's binary")
    log = tmp_path_factory.mktemp("yunikorn") / "log"
    environment = {"KUBECONFIG": str(request.getfixturevalue("sandbox").kubeconfig), "NAMESPACE": "default"}
    with open(log, "w") as output:
        process = subprocess.Popen([binary], env=environment, stdout=output, stderr=output)
    try:
        eventually(lambda: "Starting scheduler" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield log
    finally:
        process.kill()
        process.wait()
