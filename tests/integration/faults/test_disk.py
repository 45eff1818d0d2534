"""A disk that is really full: a small tmpfs under the Git cache and TMPDIR, mounted for raysync alone."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.integration.faults.forking import Forker
from tests.support.manifests import as_yaml, cluster, group
from tests.support.sync import QUICK
from tests.support.waiting import eventually

PAGE, PAGES = 4096, 64


class Disk:
    def __init__(self, forker, mount):
        self.forker, self.env = forker, {"RAYSYNC_CACHE_DIR": mount / "cache", "TMPDIR": mount}
        forker.run(["--version"], {})  # Once it answers, the mount is there.
        self._root = Path(f"/proc/{forker.process.pid}/root{mount}")

    def leave_free(self, pages):
        (filler := self._root / "filler").write_bytes(b"")
        filler.write_bytes(bytes(PAGE * max(0, os.statvfs(self._root).f_bavail - pages)))

    def drop_cache(self):
        shutil.rmtree(self._root / "cache", ignore_errors=True)


@pytest.fixture
def disk(tmp_path):
    (mount := tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs -o size={PAGE * PAGES} tmpfs "$0" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs in a namespace of its own")
    with closing(Forker(tmp_path, wrapper)) as forker:
        yield Disk(forker, mount)


@pytest.mark.parametrize("warm", [False, True])
def test_wherever_the_space_ends_a_commit_is_read_whole_or_not_at_all(disk, git_repo, warm):
    codes = []
    for pages in range(10):
        disk.leave_free(PAGES)
        disk.drop_cache()
        name = f"ray-{pages}"
        if warm:
            git_repo.commit({"clusters.yaml": as_yaml(cluster(name="old"))})
            assert disk.forker.run(["render", git_repo.url], disk.env).code == 0
        git_repo.commit({"clusters.yaml": as_yaml(cluster(name=name))})
        disk.leave_free(pages)
        result = disk.forker.run(["render", git_repo.url], disk.env)
        codes.append(result.code)
        assert "Free some space" in result.err if result.code else f"{name}-head" in result.out, result
        disk.leave_free(PAGES)
        assert f"{name}-head" in disk.forker.run(["render", git_repo.url], disk.env).out
    assert set(codes) == {0, 1}


def test_on_a_full_disk_sync_heals_prunes_nothing_and_catches_up_later(disk, app, sync, proxy, kube, namespace):
    sync.push(cluster(group(replicas=1)))
    words = ["sync", sync.repo.url, "--driver", "direct", "--app", "default", "--prune", "--listen", "127.0.0.1:0"]
    disk.forker.start([*words, *QUICK], disk.env | {"KUBECONFIG": proxy.kubeconfig})
    app.wait_ready(2)
    head, worker = app.uids("headgroup"), app.uids("workers")

    disk.leave_free(0)
    # Too large for the room that dropping the cache makes.
    sync.push(cluster(group(replicas=2)), padding=os.urandom(PAGE * 24).hex())
    eventually(lambda: "Free some space" in disk.forker.err)
    kube.delete("pods", min(worker), namespace)
    eventually(lambda: len(now := app.uids("workers")) == 1 and now != worker)

    disk.leave_free(PAGES)
    app.wait_ready(3)
    assert app.uids("headgroup") == head
    assert "Traceback" not in disk.forker.err
