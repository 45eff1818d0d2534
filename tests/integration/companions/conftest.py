import secrets

import pytest


@pytest.fixture
def settings(app):
    """Writes the raysync.yaml beside the app's manifests."""
    return app.file.with_name("raysync.yaml").write_text


@pytest.fixture
def fresh(kube):
    """The name of a namespace that does not exist."""
    name = f"fresh-{secrets.token_hex(4)}"
    yield name
    kube.request("DELETE", f"/api/v1/namespaces/{name}/pods", {"gracePeriodSeconds": 0})
