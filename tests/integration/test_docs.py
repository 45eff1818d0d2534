"""The manual's commands are real."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, closing

import click
import pytest
import yaml

from raysync.cli import raysync as program
from raysync.sandbox import Sandbox
from tests.support.cli import ROOT
from tests.support.kube import Kube
from tests.support.operator import StandInOperator, install_crds
from tests.support.waiting import eventually

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TRAINING = ROOT / "examples/clusters/training.yaml"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def commands_in(page):
    for _, block in BLOCK.findall(page.read_text()):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|\$ |\| |&& )raysync (\w[^|>&#]*)", line):
                yield shlex.split(found[1])


def script_of(*pages):
    blocks = (block for page in pages for _, block in BLOCK.findall((ROOT / "docs" / page).read_text()))
    return "".join(block for block in blocks if block.startswith(("raysync ", "kubectl ")))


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
    script = "\n".join(
        block for kind, block in BLOCK.findall((ROOT / "docs/guides/tutorial.md").read_text()) if kind == "sh"
    )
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


def test_the_commands_for_sync_saved_plans_and_status_run(sandbox, namespace, git_repo, tmp_path):
    git_repo.commit({"clusters/training.yaml": TRAINING.read_text()})
    script = script_of("reference/sync.md", "reference/changes.md", "reference/status.md").replace(
        "-n ray", f"-n {namespace}"
    )
    script = script.replace("https://git.example.com/ml/infra.git", f"{git_repo.url} --once")
    said = shell(
        f"git clone -q {git_repo.url} $HOME/infra; cd $HOME/infra\n{script}",
        tmp_path,
        KUBECONFIG=sandbox.kubeconfig,
        RAYSYNC_NAMESPACE=namespace,
        PATH=f"{tmp_path}:{sandbox.bin_dir}:{os.environ['PATH']}",
    )
    for claim in ("Applied: 7 pods created", "raycluster/training", "No changes.", "Critical path"):
        assert claim in said
    assert "training" in (tmp_path / "infra/page.html").read_text()


def test_the_migration_runs_as_written_and_restarts_no_pod(tmp_path):
    # A sandbox of its own, since the CRD would change the other tests' driver.
    with ExitStack() as stack:
        sandbox = stack.enter_context(Sandbox())
        kube = stack.enter_context(closing(Kube(sandbox.kubeconfig)))
        install_crds(kube)
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}})
        kube.create(yaml.safe_load(TRAINING.read_text()), "ml")
        stack.callback(StandInOperator(kube, "ml").stop)

        def uids():
            return {pod["metadata"]["uid"] for pod in kube.pods("ml")}

        eventually(lambda: len(uids()) == 7)
        before = uids()
        said = shell(
            f"cd; mkdir clusters\n{script_of('guides/migrating.md')}",
            tmp_path,
            KUBECONFIG=sandbox.kubeconfig,
            PATH=f"{tmp_path}:{sandbox.bin_dir}:{os.environ['PATH']}",
            RAYSYNC_YES="1",
        )
        assert "1 cluster to adopt" in said
        assert "ml/training is released" in said
        assert uids() == before


def test_every_command_in_the_manual_is_one_that_raysync_takes():
    found = [(page.name, words) for page in PAGES for words in commands_in(page)]
    assert len(found) > 25
    for page, (name, *arguments) in found:
        try:
            program.commands[name].make_context(name, arguments)
        except (KeyError, click.UsageError) as error:
            pytest.fail(f"{page}: raysync {name} {shlex.join(arguments)}: {error}")


def test_every_command_and_option_is_in_the_reference():
    reference = "".join(
        (ROOT / "docs/reference" / page).read_text() for page in ("commands.md", "sync.md", "status.md")
    )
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
    (line,) = (each for each in (ROOT / "docs/reference/commands.md").read_text().splitlines() if "bash_source" in each)
    pressed = f"COMP_WORDS=(raysync {typed}) COMP_CWORD={len(typed.split())}; _raysync_completion raysync"
    script = f'{line}\n{pressed}; echo "${{COMPREPLY[@]}}"'
    assert shell(script, tmp_path).strip() == offered
