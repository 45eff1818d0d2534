import os

import pytest

from tests.support.source_fixtures import cache  # noqa: F401
from tests.support.sources import script


@pytest.fixture
def wrap_helm(helm, tmp_path_factory, monkeypatch):
    """Runs some lines of shell before each run of Helm, and gives the path of the wrapper."""
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return lambda lines: script(folder / "helm", f'{lines}\nexec "{helm}" "$@"')


@pytest.fixture
def rendered_releases(wrap_helm, tmp_path_factory):
    """A function that gives the release of each run of Helm since it was last called."""
    log = tmp_path_factory.mktemp("log") / "runs"
    log.touch()
    wrap_helm(f'echo "$2" >> {log}')

    def take():
        names = sorted(log.read_text().split())
        log.write_text("")
        return names

    return take
