"""Workloads in a Namespace that the source declares, and that does not exist yet."""

import os
import pty
import secrets
import subprocess
import sys

from tests.support.cli import ROOT
from tests.support.companions import namespace_with
from tests.support.manifests import cluster
from tests.support.workloads import job, service


def answering(answer, app, *flags):
    """Runs apply with a terminal."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, f"{answer}\n".encode())
        command = [sys.executable, "-m", "raysync", "apply", str(app.file), *flags]
        variables = os.environ | {"KUBECONFIG": str(app.raysync.kubeconfig)}
        return subprocess.run(
            command, stdin=terminal, capture_output=True, text=True, env=variables, cwd=ROOT, timeout=90
        )
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_a_declared_state_namespace_is_made_only_after_a_yes_and_before_every_workload(app, kube, proxy):
    fresh = f"fresh-{secrets.token_hex(4)}"
    app.file.with_name("raysync.yaml").write_text("kinds: [Namespace, RayJob, RayService]")
    app.write(namespace_with(fresh, enforce="baseline"), cluster(), job(), service())
    flags = ("-n", fresh, "--driver", "kuberay")

    refused = answering("n", app, *flags)
    assert f"+ Namespace {fresh}" in refused.stdout and (refused.returncode, proxy.writes()) == (1, [])

    agreed = answering("y", app, *flags)
    assert (agreed.returncode, agreed.stderr.count("Apply?"), proxy.writes()[0].resource) == (0, 1, "namespaces")
    assert [len(kube.list(kind, fresh)) for kind in ("rayclusters", "rayservices", "rayjobs")] == [1, 1, 1]
