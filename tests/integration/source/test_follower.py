import os
import threading

import pytest

from raysync import limits
from raysync.problems import Failure
from raysync.source import Follower, Location
from tests.support.sources import manifest, names


@pytest.mark.parametrize("remote", [True, False])
def test_a_branch_is_followed_through_force_pushes(repo, remote):
    follower = Follower(Location(repo.url if remote else str(repo.path), "main"))
    assert names(follower.poll()) == ["one"]
    assert follower.poll() is None
    repo.commit({"clusters/a.yaml": manifest("two")})
    assert names(follower.poll()) == ["two"]
    repo.git("update-ref", "refs/heads/main", repo.first)
    assert names(follower.poll()) == ["one"]
    repo.commit({"clusters/a.yaml": manifest("three")})
    assert names(follower.poll()) == ["three"]
    assert follower.poll() is None


@pytest.mark.parametrize("ref", ["v1", "abbreviated"])
def test_an_unmoved_ref_costs_one_listing(repo, wrap_git, tmp_path, ref):
    repo.git("tag", "--annotate", "--message", "Release", "v1")
    follower = Follower(Location(repo.url, ref if ref == "v1" else repo.first[:6]))
    assert names(follower.poll()) == ["one"]
    repo.commit({})
    wrap_git(f'echo "$2" >> {tmp_path}/commands')
    assert follower.poll() is None
    assert (tmp_path / "commands").read_text() == "ls-remote\n"


def test_a_commit_made_during_an_outage_is_not_missed(repo, server):
    follower = Follower(Location(server.url))
    follower.poll()
    server.down = True
    repo.commit({"clusters/a.yaml": manifest("two")})
    with pytest.raises(Failure, match="cannot reach the server"):
        follower.poll()
    server.down = False
    assert names(follower.poll()) == ["two"]


def test_a_commit_without_the_path_fails_until_it_is_fixed(repo):
    follower = Follower(Location(repo.url, path="clusters"))
    follower.poll()
    repo.commit({"clusters/a.yaml": None})
    for _ in range(2):
        with pytest.raises(Failure, match='no "clusters"'):
            follower.poll()
    repo.commit({"clusters/a.yaml": manifest("two")})
    assert names(follower.poll()) == ["two"]


def test_a_folder_is_parsed_again_only_when_its_content_changes(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text(manifest("one"))
    follower = Follower(Location(str(tmp_path)))
    assert names(follower.poll()) == ["one"]
    os.utime(file, (1, 1))
    (tmp_path / "notes.txt").touch()
    assert follower.poll() is None
    file.write_text(manifest("two"))
    os.utime(file, (1, 1))
    assert names(follower.poll()) == ["two"]
    file.unlink()
    assert names(follower.poll()) == []


def test_following_leaks_nothing(repo, cache, wrap_git, tmp_path, monkeypatch):
    def held():
        return len(os.listdir("/dev/fd")), threading.active_count()

    monkeypatch.setattr(limits, "CACHE_FETCHES", 3)
    wrap_git(f"echo $$ >> {tmp_path}/pids")
    follower = Follower(Location(repo.url))
    follower.poll()
    before = held()
    for number in range(10):
        repo.commit({"clusters/a.yaml": manifest(f"n{number}")})
        assert names(follower.poll()) == [f"n{number}"]
        assert len(list(cache.rglob("*.pack"))) <= 3
    assert all(now <= then for now, then in zip(held(), before, strict=True))
    for pid in (tmp_path / "pids").read_text().split():
        with pytest.raises(ChildProcessError):
            os.waitpid(int(pid), os.WNOHANG)
