"""Batch schedulers for the tests of gangs: Volcano's CRD, and the real YuniKorn."""

import os
import subprocess

import pytest

from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def control_plane(control_plane_with_crds):
    return control_plane_with_crds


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
