from dataclasses import dataclass

import pytest
import yaml

from raysync.operations.init import init
from tests.support.gitops import as_files
from tests.support.sources import write


@dataclass
class Outcome:
    settings: dict
    said: str
    plans: list
    syncs: list

    @property
    def releases(self):
        return self.settings.get("releases", [])


@pytest.fixture
def initialised(tmp_path, monkeypatch):
    """Runs init twice on the files, and checks that it kept them and that the second run changed nothing."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(files, folder="."):
        write(tmp_path, as_files(files))
        before = {path: data for path, data in contents().items() if "raysync" not in path.name}
        proposal = init(folder).proposal
        after = contents()
        init(folder)
        assert contents() == after
        assert before.items() <= after.items()
        settings = yaml.safe_load((tmp_path / folder / "raysync.yaml").read_text())
        steps = proposal.next_steps
        said = "\n".join(map(str, proposal.problems))
        return Outcome(settings, said, [each.plan for each in steps], [each.sync for each in steps])

    return run
