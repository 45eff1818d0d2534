"""A new commit is parsed and checked only where it differs, and reads just as it would in a new process."""

import pytest

from raysync import limits
from raysync.problems import Failure
from raysync.reuse import Reusable
from raysync.source import Follower, Location, read_source
from raysync.source.files import unparsed
from raysync.spec import load, loading
from tests.support.manifests import as_yaml, cluster, group
from tests.support.sources import write


def manifest(name, replicas=2, **pod):
    return as_yaml(cluster(group(replicas=replicas, **pod), name=name))


class Following:
    def __init__(self, folder):
        self._folder, self.location = folder, Location(str(folder))
        self._follower, self._known = Follower(self.location), Reusable()

    def after(self, files):
        write(self._folder, files)
        return load(self._follower.poll(), "ml", known=self._known)


@pytest.fixture
def following(tmp_path):
    return Following(tmp_path)


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


def test_only_the_changed_file_is_parsed_and_checked_again(following, monkeypatch):
    files = {f"{name}.yaml": manifest(name) for name in "abc"}
    following.after({**files, "raysync.yaml": "substitute: {SIZE: 1Gi}"})
    parsed, checked = count_calls(monkeypatch, unparsed, "parse"), count_calls(monkeypatch, loading, "check_cluster")
    for commits, replicas in enumerate((3, 4, 3), start=1):
        desired = following.after({"b.yaml": manifest("b", replicas)})
        assert [each.workers[0].replicas for each in desired.clusters] == [2, replicas, 2]
        # The third is the first again, which has been dropped by then.
        assert len(parsed) == len(checked) == commits


def test_each_commit_reads_as_it_would_without_the_earlier_ones(following):
    commits = [
        ({"a.yaml": manifest("a", memory="${SIZE}"), "b.yaml": manifest("b")}, ["b"]),
        ({"raysync.yaml": "substitute: {SIZE: 1Gi}"}, ["a", "b"]),
        ({"raysync.yaml": "substitute: {SIZE: 2Gi}"}, ["a", "b"]),
        ({"c.yaml": manifest("b")}, ["a"]),
        ({"c.yaml": manifest("c")}, ["a", "b", "c"]),
        ({"c.yaml": manifest("c", -1), "d.yaml": "a: ["}, ["a", "b"]),
        ({"b.yaml": manifest("b", 3)}, ["a", "b"]),
    ]
    for files, valid in commits:
        desired = following.after(files)
        assert [each.key.name for each in desired.clusters] == valid
        assert desired == load(read_source(following.location), "ml")


def test_a_reused_file_still_counts_towards_the_limit_on_aliases(following, monkeypatch):
    monkeypatch.setattr(limits, "SOURCE_VALUES", 150)
    aliases = f"first: &numbers {list(range(100))}\nsecond: *numbers\n"
    following.after({"a.yaml": aliases})
    with pytest.raises(Failure, match="expand the source"):
        following.after({"b.yaml": aliases})
