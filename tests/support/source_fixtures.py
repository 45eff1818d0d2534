"""Fixtures that the unit and the integration tests of sources share."""

import os

import pytest

from tests.support.sources import manifest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Also keeps the user's Git settings and proxies out of the tests."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("GIT_", "RAYSYNC_GIT_", "XDG_", "SSH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("RAYSYNC_CACHE_DIR", str(home / "cache"))
    return home / "cache" / "git"


@pytest.fixture
def repo(git_repo):
    git_repo.first = git_repo.commit({"clusters/a.yaml": manifest("one")}, "Add one")
    return git_repo
