import pytest

from raysync import limits
from tests.support.sources import manifest, names, read, refusal


def link(repo, name, target):
    (repo.path / name).symlink_to(target)
    repo.commit({})


@pytest.mark.parametrize("path", ["nope", "clusters/nope", "clusters/a.yaml/x"])
def test_a_missing_path_is_no_empty_source(repo, path):
    assert f'there is no "{path}" at {repo.first[:7]}' in refusal(repo.url, path=path)


@pytest.mark.parametrize("path", ["..", "clusters/../../x", "/clusters"])
def test_a_path_cannot_leave_the_repository(repo, path):
    assert "out of the repository" in refusal(repo.url, path=path)


def test_a_path_can_be_one_file(repo):
    repo.commit({"clusters/é b:*.txt": manifest("two")})
    assert names(read(repo.url, path="clusters/é b:*.txt")) == ["two"]


def test_links_inside_the_repository_are_followed_once(repo):
    repo.commit({"shared/b.yaml": manifest("two")})
    link(repo, "clusters/more", "../shared")
    link(repo, "clusters/same.yaml", "a.yaml")
    link(repo, "clusters/self", ".")
    assert names(read(repo.url, path="clusters")) == ["one", "two"]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("../../outside.yaml", "leads out of the repository"),
        ("/outside.yaml", "leads out of the repository"),
        ("gone.yaml", "leads nowhere"),
        ("b.yaml", "form a loop"),
    ],
)
def test_a_bad_link_is_an_error(repo, target, cause):
    link(repo, "clusters/b.yaml", target)
    found = read(repo.url)
    [problem] = found.problems
    assert (problem.file, problem.is_error, len(found.documents)) == ("clusters/b.yaml", True, 1)
    assert cause in problem.cause
    assert cause in refusal(repo.url, path="clusters/b.yaml")


def test_a_submodule_is_an_error_only_under_the_path(repo):
    (repo.path / "vendor").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.first},vendor")
    repo.commit({".gitmodules": '[submodule "vendor"]\npath = vendor\nurl = ./vendor\n'})
    for source in (repo.url, repo.path):
        [problem] = read(source).problems
        assert problem.is_error and problem.file.endswith("vendor") and "submodule" in problem.cause
        assert names(read(source, path="clusters")) == ["one"]
        assert "submodule" in str(read(repo.path / "vendor").problems[0])
    assert "submodule" in refusal(repo.url, path="vendor/clusters")


def test_files_after_one_that_is_too_large_are_still_read(repo, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    repo.commit({"big.yaml": "# padding\n" * 300_000})
    found = read(repo.url)
    assert [problem.file for problem in found.problems] == ["big.yaml"]
    assert [document.file for document in found.documents] == ["clusters/a.yaml"]
