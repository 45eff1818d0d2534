"""The manual's commands are real."""

import os
import re
import shlex
import subprocess
import sys

import click
import pytest

from raysync.cli import raysync as program
from tests.support.cli import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def commands_in(page):
    for _, block in BLOCK.findall(page.read_text()):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|\$ |\| |&& )raysync (\w[^|>&#]*)", line):
                yield shlex.split(found[1])


def shell(script, tmp_path, **variables):
    (launcher := tmp_path / "raysync").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m raysync "$@"\n')
    launcher.chmod(0o755)
    author = {
        f"GIT_{role}_{field}": "test@example.com" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
    }
    places = {"HOME": tmp_path, "TMPDIR": tmp_path, "PYTHONPATH": ROOT, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    environment = {key: str(value) for key, value in (author | places | variables).items()}
    done = subprocess.run(["bash", "-euc", script], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_runs_as_written(proxy, kube, namespace, tmp_path):
    script = "\n".join(block for kind, block in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()) if kind == "sh")
    said = shell(script, tmp_path, KUBECONFIG=proxy.kubeconfig)

    for claim in (
        "Pods: 2 to replace, 5 kept.",
        "blocked, as it should be",
        "6 of 6 ready",
        "0 pods created, 9 deleted",
    ):
        assert claim in said
    assert kube.pods(namespace) == []


def test_the_readmes_commands_run(proxy, tmp_path):
    lines = [shlex.join(["raysync", *words]) for words in commands_in(PAGES[0]) if "://" not in " ".join(words)]
    assert "Applied: 3 pods created" in shell("\n".join(lines), tmp_path, KUBECONFIG=proxy.kubeconfig, RAYSYNC_YES="1")


def test_every_command_in_the_manual_is_one_that_raysync_takes():
    found = [(page.name, words) for page in PAGES for words in commands_in(page)]
    assert len(found) > 25
    for page, (name, *arguments) in found:
        try:
            program.commands[name].make_context(name, arguments)
        except (KeyError, click.UsageError) as error:
            pytest.fail(f"{page}: raysync {name} {shlex.join(arguments)}: {error}")


def test_every_command_and_option_is_in_the_reference():
    reference = "".join((ROOT / "docs" / page).read_text() for page in ("commands.md", "sync.md", "status.md"))
    options = {name for command in program.commands.values() for each in command.params for name in each.opts}
    names = [*program.commands, *(name for name in options if name.startswith("-"))]
    assert [name for name in names if not re.search(rf"[` ]{name}[` ]", reference)] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []
    assert {ROOT / target for page, target in links if page == PAGES[0]} >= set(PAGES[1:])


@pytest.mark.parametrize(
    ("typed", "offered"), [("ap", "apply approve"), ("plan --repl", "--replace-head"), ("plan --driver k", "kuberay")]
)
def test_bash_completes_commands_options_and_values(tmp_path, typed, offered):
    (line,) = (each for each in (ROOT / "docs/commands.md").read_text().splitlines() if "bash_source" in each)
    pressed = f"COMP_WORDS=(raysync {typed}) COMP_CWORD={len(typed.split())}; _raysync_completion raysync"
    script = f'{line}\n{pressed}; echo "${{COMPREPLY[@]}}"'
    assert shell(script, tmp_path).strip() == offered
