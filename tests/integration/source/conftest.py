import os
import shutil

import pytest

from tests.support.git_server import GitServer
from tests.support.source_fixtures import cache, repo  # noqa: F401
from tests.support.sources import script


@pytest.fixture
def serve(repo):  # noqa: F811
    servers = []

    def start(tls=None):
        servers.append(GitServer(repo, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def wrap_git(tmp_path, monkeypatch):
    """Runs some lines of shell before each git command."""

    def wrap(lines):
        script(tmp_path / "bin" / "git", f'{lines}\nexec "{shutil.which("git")}" "$@"')
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    return wrap
