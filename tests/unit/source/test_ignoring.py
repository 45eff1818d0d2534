import pytest

from raysync import limits
from tests.support.sources import manifest, names, read, refusal, write

FILES = ("a.yaml", "b.json", "dev/a.yaml", "dev/deep/c.yaml", "prod/dev/d.yaml", "prod/e.yaml")


@pytest.mark.parametrize(
    "rules",
    [
        "a.yaml",
        "/a.yaml",
        "dev",
        "/dev/",
        "a.yaml/",
        "*.yaml\n!e.yaml",
        "dev/\n!dev/a.yaml",
        "dev/**\n!dev/a.yaml",
        "**/deep\nprod/**/d.yaml",
        "prod/*.yaml",
        "[a-c].*\n![^a].yaml",
        "?.json  \r\n# a.yaml\r\n\r\n\\e.yaml",
        "*\n!*/\n!c.yaml",
    ],
)
def test_patterns_leave_out_what_they_do_in_git(git_repo, rules):
    write(git_repo.path, {name: manifest(name) for name in FILES} | {".raysyncignore": rules})
    kept = git_repo.git("ls-files", "--others", "--exclude-from=.raysyncignore").split()
    git_repo.commit({})
    for source in (git_repo.path, git_repo.url):
        assert names(read(source)) == [name for name in kept if name in FILES]


def test_rules_count_from_the_top_of_the_repository_and_the_nearest_win(git_repo):
    rules = {".raysyncignore": "/prod/e.yaml\ndev/\n", "prod/.raysyncignore": "!dev"}
    git_repo.commit({name: manifest(name) for name in FILES} | rules)
    for found in (read(git_repo.url, path="prod"), read(git_repo.path / "prod"), read(git_repo.path / "prod", "main")):
        assert names(found) == ["prod/dev/d.yaml"]


def test_what_is_named_is_read_even_if_it_is_ignored(git_repo):
    git_repo.commit({"dev/a.yaml": manifest("a"), ".raysyncignore": "dev"})
    assert [names(read(git_repo.url, path=path)) for path in ("", "dev", "dev/a.yaml")] == [[], ["a"], ["a"]]


def test_an_ignored_submodule_or_broken_link_is_no_error(repo):
    (repo.path / "vendor").mkdir()
    (repo.path / "gone.yaml").symlink_to("nowhere")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.first},vendor")
    repo.commit({".gitmodules": "", ".raysyncignore": "vendor/\ngone.yaml"})
    assert names(read(repo.url)) == names(read(repo.path)) == ["one"]


@pytest.mark.parametrize(
    ("text", "says"),
    [("#" * (limits.IGNORE_BYTES + 1), "larger than"), ("<<<<<<< HEAD", "merge")],
    ids=["big", "merge"],
)
def test_rules_that_cannot_be_read_stop_the_run(tmp_path, text, says):
    assert says in refusal(write(tmp_path, {".raysyncignore": text}))


@pytest.mark.parametrize(
    ("pattern", "file", "says"),
    [
        ("[[:digit:]].yaml", "1.yaml", "[0-9]"),
        ("[a[:upper:]].yaml", "B.yaml", "[0-9]"),
        (r"[a\-c].yaml", "-.yaml", "backslash"),
        ("[a/].yaml", "a.yaml", "slash"),
        ("[z-a].yaml", "z.yaml", "lower end"),
        ("***/a.yaml", "x/y/a.yaml", "**"),
        ("old\\ ", "old /a.yaml", "?"),
        ("old\t", "old\t/a.yaml", "?"),
        (r"\[^a.yaml", "[^a.yaml", "?"),
    ],
)
def test_a_pattern_that_matches_only_in_git_gets_a_warning_at_its_line(git_repo, pattern, file, says):
    rules = f"# drafts\n{pattern}\n"
    write(git_repo.path, {f"in/{file}": manifest("a"), "in/.raysyncignore": rules, "in/.gitignore": rules})
    assert git_repo.git("check-ignore", f"in/{file}")
    git_repo.commit({})

    (local,), (remote,) = read(git_repo.path).problems, read(git_repo.url, path="in").problems
    assert (local.file, remote.file) == (str(git_repo.path / "in/.raysyncignore"), "in/.raysyncignore")
    assert (local.line, local.is_error) == (2, False)
    assert says in local.remedy
    assert len(read(git_repo.path).documents) == 1
