import io
import os
import subprocess
import sys

import pytest

from raysync import limits
from raysync.document import Revision
from tests.support.sources import manifest, names, read, refusal


def test_folders_are_read_in_order_without_hidden_folders_or_other_files(tmp_path):
    for name in ("b.yml", "a/z.YAML", "c.json", ".d.yaml", ".github/ci.yaml", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(manifest(name))
    (tmp_path / ".#b.yml").symlink_to("editor-lock")
    found = read(tmp_path)
    assert names(found) == [".d.yaml", "a/z.YAML", "b.yml", "c.json"]
    assert found.revision == Revision()


def test_what_cannot_be_read_is_an_error_and_the_rest_stays(tmp_path):
    (tmp_path / "a.yaml").symlink_to("gone")
    os.mkfifo(tmp_path / "b.yaml")
    (tmp_path / "c.yaml").write_text("a: [")
    (tmp_path / "d.yaml").write_text(manifest("good"))
    found = read(tmp_path)
    assert [os.path.basename(each.file) for each in found.problems if each.is_error] == ["a.yaml", "b.yaml", "c.yaml"]
    assert len(found.documents) == 1


def test_a_missing_source_or_path_is_named(tmp_path):
    assert "nope: no such file" in refusal(tmp_path / "nope")
    assert "nope: no such file" in refusal(tmp_path, path="nope")
    assert "nope: no such file" in refusal(tmp_path / "nope", "main")


def test_an_empty_argument_is_not_the_current_folder():
    assert "source is empty" in refusal("")


@pytest.mark.parametrize("limit", ["SOURCE_BYTES", "SOURCE_ENTRIES"])
def test_a_source_past_a_limit_is_refused(repo, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    assert "Narrow it with --path" in refusal(repo.path)


def test_standard_input_is_a_source(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(manifest("piped").encode())))
    assert "do not apply" in refusal("-", "main")
    found = read("-")
    assert (names(found), found.documents[0].file) == (["piped"], "<stdin>")


def test_only_changes_under_the_path_are_uncommitted(repo):
    (repo.path / "elsewhere.yaml").write_text(manifest("new"))
    assert read(repo.path / "clusters").revision == Revision(repo.first, "Add one")
    assert not read(repo.path, path="clusters/a.yaml").revision.uncommitted
    assert read(repo.path).revision == Revision(repo.first, "Add one", uncommitted=True)
    (repo.path / "clusters/a.yaml").write_text(manifest("edited"))
    found = read(repo.path / "clusters/a.yaml")
    assert names(found) == ["edited"] and found.revision.uncommitted


def test_an_ignored_file_is_uncommitted_only_if_it_is_read(repo):
    repo.commit({".gitignore": "*.log\nbuild/\n", "clusters/x.log": ""})
    assert not read(repo.path).revision.uncommitted
    repo.commit({"build/out/b.yaml": manifest("built")})
    for path in ("", "build", "build/out", "build/out/b.yaml"):
        assert read(repo.path, path=path).revision.uncommitted, path


def test_a_repository_with_no_commit_is_uncommitted(git_repo):
    (git_repo.path / "a.yaml").write_text(manifest("one"))
    assert read(git_repo.path).revision == Revision(uncommitted=True)


def test_a_linked_working_tree_has_its_own_revision(repo, tmp_path):
    repo.git("worktree", "add", "--quiet", "--detach", str(tmp_path / "linked"))
    repo.commit({})
    assert read(tmp_path / "linked").revision == read(tmp_path / "linked", "HEAD").revision
    assert read(tmp_path / "linked").revision.commit == repo.first


def test_reading_changes_nothing_in_the_repository(repo, cache):
    def state():
        return {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}

    repo.commit({"clusters/a.yaml": manifest("two"), "b.yaml": manifest("other")})
    (repo.path / "clusters/a.yaml").write_text(manifest("edited"))
    os.utime(repo.path / "b.yaml", (1, 1))
    before = state()
    for source in (repo.path / "clusters", repo.path / "clusters/a.yaml"):
        found = read(source, "HEAD~1")
        assert (names(found), found.documents[0].file) == (["one"], "clusters/a.yaml")
        assert found.revision == Revision(repo.first, "Add one")
    assert read(repo.path).revision.uncommitted
    assert state() == before and not cache.exists()


def test_a_bare_repository_is_read_at_its_default_branch(repo, tmp_path):
    repo.git("clone", "--quiet", "--bare", ".", str(tmp_path / "bare.git"))
    assert names(read(tmp_path / "bare.git")) == ["one"]


def test_a_ref_needs_a_repository(tmp_path):
    assert "--ref needs a Git repository" in refusal(tmp_path, "main")


def test_a_missing_object_fails_the_whole_read(repo):
    blob = repo.git("rev-parse", "HEAD:clusters/a.yaml")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "missing or damaged" in refusal(repo.path, "main")


def test_only_a_git_source_needs_git(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert read(repo.path).revision == Revision()
    assert "Install Git" in refusal(repo.path, "main")
    assert "Install Git" in refusal(repo.url)


def test_local_sources_do_not_import_gitpython(repo):
    code = (
        "import sys; from raysync.source import *\n"
        "for ref in ('', 'main'): read_source(Location(sys.argv[1], ref))\n"
        "print('git' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, repo.path], text=True) == "False\n"


@pytest.mark.parametrize(("text", "warns"), [("", True), ("\r\n", True), ("---\n# Nothing for now.\n", False)])
def test_a_file_that_a_failed_export_emptied_is_named(tmp_path, text, warns):
    (tmp_path / "a.yaml").write_text(text)
    assert [(each.file, each.is_error) for each in read(tmp_path).problems] == [(f"{tmp_path}/a.yaml", False)] * warns
