import fcntl
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from raysync import limits
from tests.support.git import GitRepo
from tests.support.sources import manifest, names, read, refusal


def start_reader(url, ref=""):
    code = "import sys; from raysync.source import *; print(read_source(Location(*sys.argv[1:])).revision.commit)"
    return subprocess.Popen([sys.executable, "-c", code, url, ref], stdout=subprocess.PIPE, text=True)


def repository_in(cache):
    [repository] = cache.glob("*/repository.git")
    return repository


def test_the_cache_is_bare_shallow_and_private(repo, cache):
    commit = repo.commit({"clusters/a.yaml": manifest("two")})
    read(repo.url)
    assert repo.git(f"--git-dir={repository_in(cache)}", "rev-list", "--all") == commit
    assert not list(cache.rglob("*.yaml"))
    assert cache.stat().st_mode & 0o077 == 0


def test_the_cache_is_under_xdg_cache_home_or_else_the_home(repo, tmp_path, monkeypatch):
    monkeypatch.delenv("RAYSYNC_CACHE_DIR")
    read(repo.url)
    assert repository_in(Path.home() / ".cache/raysync/git").is_dir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    read(repo.url)
    assert repository_in(tmp_path / "raysync/git").is_dir()


def test_only_what_changed_is_downloaded(repo, server):
    repo.commit({"large.txt": secrets.token_hex(100_000)})
    read(server.url)
    assert sum(server.fetches) > 100_000
    server.fetches.clear()
    read(server.url)
    assert server.fetches == []
    repo.commit({"clusters/a.yaml": manifest("two")})
    assert names(read(server.url)) == ["two"]
    assert 0 < sum(server.fetches) < 10_000


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize(
    "pattern", ["objects/pack/*.pack", "objects/pack/*.idx", "HEAD", "config", "shallow", "refs/*/*"]
)
def test_a_damaged_cache_is_repaired(repo, cache, pattern, moved):
    read(repo.url)
    [file] = repository_in(cache).glob(pattern)
    size = file.stat().st_size
    file.unlink()
    file.write_bytes(b"x" * size)
    commit = repo.commit({"README": "More"}) if moved else repo.first
    found = read(repo.url)
    assert (names(found), found.revision.commit) == (["one"], commit)


@pytest.mark.parametrize("lock", ["shallow.lock", "refs/raysync/last.lock"])
def test_a_stale_lock_file_is_no_obstacle(repo, cache, lock):
    read(repo.url)
    (repository_in(cache) / lock).touch()
    repo.commit({"clusters/a.yaml": manifest("two")})
    assert names(read(repo.url)) == ["two"]


def test_a_run_that_was_killed_while_fetching_leaves_nothing_in_the_way(server, cache):
    server.stall = "fetch"
    with start_reader(server.url) as reader:
        assert server.stalled.wait(60)
        reader.kill()
    leftover = repository_in(cache) / "objects/pack/tmp_pack_1"
    leftover.touch()
    server.stall = None
    assert names(read(server.url)) == ["one"]
    assert not leftover.exists()


def test_processes_share_a_cache(repo):
    repo.git("branch", "old")
    commit = repo.commit({"clusters/a.yaml": manifest("two")})
    readers = [start_reader(repo.url, ref) for ref in ("main", "old") * 2]
    assert [reader.communicate()[0].strip() for reader in readers] == [commit, repo.first] * 2


def test_a_frozen_holder_of_the_cache_blocks_nobody(repo, cache, monkeypatch):
    monkeypatch.setattr(limits, "CACHE_WAIT_SECONDS", 0)
    read(repo.url)
    repo.commit({"clusters/a.yaml": manifest("two")})
    holder = os.open(repository_in(cache).parent, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    assert names(read(repo.url)) == ["two"]
    os.close(holder)
    assert len(list(cache.rglob("*.pack"))) == 1


def test_an_unusable_cache_is_done_without(repo, cache):
    cache.parent.write_text("a file, not a folder")
    assert names(read(repo.url)) == ["one"]


def test_a_full_disk_is_cleared_avoided_and_at_last_reported(repo, cache, wrap_git, tmp_path, monkeypatch):
    read(repo.url + "/.git")
    wrap_git(
        'case "$*" in --git-dir=$FULL*fetch*) echo "fatal: write error: No space left on device" >&2; exit 1; esac'
    )
    monkeypatch.setenv("FULL", str(cache))
    assert names(read(repo.url)) == ["one"]
    assert not list(cache.glob("*/*"))
    monkeypatch.setenv("FULL", "/")
    assert "No space left on device). Free some space" in refusal(repo.url)
    monkeypatch.setenv("FULL", "nowhere")
    assert names(read(repo.url)) == ["one"]


def test_the_least_recently_used_repository_goes_first(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CACHE_REPOSITORIES", 2)
    repos = [GitRepo(tmp_path / name) for name in "abc"]
    commits = [repo.commit({"a.yaml": manifest(repo.path.name)}) for repo in repos]
    for number in (0, 1, 0, 2):
        read(repos[number].url)
    kept = {repos[0].git(f"--git-dir={path}", "rev-list", "--all") for path in cache.glob("*/repository.git")}
    assert kept == {commits[0], commits[2]}


def test_the_size_limit_removes_only_what_the_cache_made(repo, cache, monkeypatch):
    (cache / "notes").mkdir(parents=True)
    monkeypatch.setattr(limits, "CACHE_BYTES", 10)
    assert names(read(repo.url)) == ["one"]
    assert os.listdir(cache) == ["notes"]
    shutil.rmtree(cache)
    assert names(read(repo.url)) == ["one"]
