import pytest

from raysync.document import Revision
from tests.support.git import GitRepo
from tests.support.sources import manifest, names, read, refusal


@pytest.fixture(params=["url", "directory"])
def source(request, repo):
    return repo.url if request.param == "url" else repo.path


def test_a_url_gives_its_default_branch_with_names_from_the_root(repo):
    repo.git("switch", "--quiet", "--create", "trunk")
    commit = repo.commit({"clusters/a.yaml": manifest("two"), "other.yaml": manifest("other")}, "Add two\n\nWhy.")
    found = read(repo.url, path="./clusters/")
    assert names(found) == ["two"]
    assert found.documents[0].file == "clusters/a.yaml"
    assert found.revision == Revision(commit, "Add two")


def test_branches_tags_and_commits_are_refs(repo, source):
    repo.git("branch", "team/old")
    repo.git("tag", "light")
    repo.git("tag", "--annotate", "--message", "Release", "v1")
    repo.git("update-ref", "refs/pull/1/head", "HEAD")
    repo.commit({"clusters/a.yaml": manifest("two")})
    for ref in ("team/old", "light", "v1", "refs/tags/v1", "refs/pull/1/head", repo.first, repo.first[:8]):
        found = read(source, ref)
        assert (names(found), found.revision.commit) == (["one"], repo.first), ref


@pytest.mark.parametrize("protocol", [0, 2])
@pytest.mark.parametrize("digits", [6, 12, 40])
def test_a_commit_that_no_ref_points_at_is_found(repo, monkeypatch, protocol, digits):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "protocol.version")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", str(protocol))
    repo.commit({"clusters/a.yaml": manifest("two")})
    for _ in ("fetched", "cached"):
        assert read(repo.url, repo.first[:digits].upper()).revision.commit == repo.first


def test_a_sha256_repository_is_read(tmp_path):
    repo = GitRepo(tmp_path)
    (tmp_path / ".git").rename(tmp_path / ".old")
    repo.git("init", "--quiet", "--object-format=sha256")
    commit = repo.commit({".gitignore": ".old", "a/a.yaml": manifest("one")})
    found = read(repo.url)
    assert (names(found), found.revision.commit) == (["one"], commit)


@pytest.mark.parametrize("ref", ["nope", "deadbeef", "1" * 40, "main:clusters", "*", "^main", "refs/x/*", "a\nb"])
def test_an_unknown_ref_is_one_line(source, ref):
    assert "there is no branch, tag or commit" in refusal(source, ref)


def test_a_misspelt_branch_gets_a_suggestion(repo):
    assert refusal(repo.url, "mian").endswith('Did you mean "main"?')


def test_a_tag_cannot_overrule_a_branch(repo, source):
    repo.git("tag", "main")
    repo.commit({"clusters/a.yaml": manifest("two")})
    assert "both a branch and a tag" in refusal(source, "main")
    assert names(read(source, "refs/heads/main")) == ["two"]


def test_a_tag_cannot_pose_as_the_default_branch(repo):
    repo.git("update-ref", "refs/tags/HEAD", repo.first)
    (repo.path / "clusters/a.yaml").write_text(manifest("two"))
    repo.git("commit", "--quiet", "--all", "--message", "Add two")
    assert names(read(repo.url)) == ["two"]


def test_a_ref_that_starts_with_a_dash_is_text(repo, source):
    assert 'no branch, tag or commit "--all"' in refusal(source, "--all")
    repo.git("update-ref", "refs/heads/--all", "HEAD")
    assert names(read(source, "--all")) == ["one"]


def test_an_empty_repository_is_no_empty_source(git_repo):
    assert "no default branch" in refusal(git_repo.url)


def test_a_missing_repository_is_one_line(tmp_path):
    assert "no such repository" in refusal((tmp_path / "nothing").as_uri())


def test_the_subject_is_printable_and_masked(repo, source):
    repo.commit({}, "Use \x1b[31mhttps://bob:hunter2@example.com/x\x07 with password=hunter2")
    assert read(source, "main").revision.subject == "Use https://***@example.com/x with password=***"


def test_the_variables_of_a_git_hook_are_ignored(repo, source, tmp_path, monkeypatch):
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / name))
    assert read(source, "main").revision.commit == repo.first
    assert not list(tmp_path.iterdir())
