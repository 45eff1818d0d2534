"""Unchanged releases are not rendered again."""

import os
import shutil
import stat

import pytest

from raysync import limits
from raysync.source import Follower, Location, read_source
from tests.support.charts import config_map, listing, own_chart, source_with
from tests.support.sources import loaded, names, read, write

TWO = own_chart() | listing({"name": "a"}, {"name": "b"})


@pytest.fixture
def renders(cache):
    return cache.parent / "renders"


def test_only_a_release_whose_inputs_changed_is_rendered_again(tmp_path, rendered_releases):
    def after(files, namespace="default"):
        assert names(read_source(Location(str(write(tmp_path, files))), namespace)) == ["a", "b"]
        return rendered_releases()

    assert after(TWO) == ["a", "b"]
    assert after({"README.md": "no part of the chart"}) == []
    assert after(listing({"name": "a"}, {"name": "b", "values": [{"workers": 3}]})) == ["b"]
    assert after({"chart/values.yaml": "workers: 4"}) == ["a", "b"]
    assert after({}, namespace="other") == ["a", "b"]
    os.utime(shutil.which("helm"), (1, 1))
    assert after({}) == ["a", "b"]


def test_a_follower_remembers_its_renders_without_a_cache_on_disk(git_repo, rendered_releases, renders):
    write(renders.parent, {"renders": "a file, not a folder"})
    git_repo.commit(TWO)
    follower = Follower(Location(git_repo.url))
    follower.poll()
    git_repo.commit(listing({"name": "a"}, {"name": "c"}))
    assert names(follower.poll()) == ["a", "c"]
    assert rendered_releases() == ["a", "b", "c"]


def test_releases_are_rendered_at_the_same_time(tmp_path, wrap_helm):
    wrap_helm('touch "$0.$2"\nuntil [ -e "$0.a" ] && [ -e "$0.b" ]; do sleep 0.01; done')
    assert names(read(write(tmp_path, TWO))) == ["a", "b"]


def test_what_varies_is_remembered_with_the_render(tmp_path, rendered_releases):
    first = loaded(write(tmp_path, source_with(config_map("{{ uuidv4 }}")))).problems
    assert len(first) == 1 and loaded(tmp_path).problems == first
    assert rendered_releases() == ["etl", "etl"]


def test_the_cache_is_private_and_bounded(tmp_path, helm, renders, monkeypatch):
    read(write(tmp_path, TWO))
    assert [stat.S_IMODE(each.stat().st_mode) for each in (renders, *renders.iterdir())] == [0o700, 0o600, 0o600]
    monkeypatch.setattr(limits, "RENDER_CACHE_BYTES", max(each.stat().st_size for each in renders.iterdir()))
    read(tmp_path)
    assert len(list(renders.iterdir())) == 1


def test_a_damaged_render_or_one_that_others_can_write_is_not_used(tmp_path, rendered_releases, renders):
    read(write(tmp_path, own_chart() | listing()))
    [file] = renders.iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    assert names(read(tmp_path)) == ["etl"]
    renders.chmod(0o777)
    assert names(read(tmp_path)) == ["etl"]
    assert rendered_releases() == ["etl"] * 3
