"""The manual's commands are real, and its links lead somewhere. test_guides.py follows the guides."""

import os
import re
import shlex

import click
import pytest

from raysync.cli import raysync as program
from tests.support.cli import ROOT
from tests.support.guides import BLOCK, shell

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
TRAINING = ROOT / "examples/clusters/training.yaml"
INDEX = ROOT / "docs/README.md"


def commands_in(page):
    for _, block in BLOCK.findall(page.read_text()):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|\$ |\| |&& )raysync (\w[^|>&#]*)", line):
                yield shlex.split(found[1])


def links_in(page):
    """The file and the anchor of each link within the repository."""
    prose = BLOCK.sub("", page.read_text())
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_in(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def script_of(*pages):
    blocks = (block for page in pages for _, block in BLOCK.findall((ROOT / "docs" / page).read_text()))
    return "".join(block for block in blocks if block.startswith(("raysync ", "kubectl ")))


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
        PATH=f"{sandbox.bin_dir}:{os.environ['PATH']}",
    )
    for claim in ("Applied: 7 pods created", "raycluster/training", "No changes.", "Critical path"):
        assert claim in said
    assert "training" in (tmp_path / "infra/page.html").read_text()


def test_every_command_in_the_manual_is_one_that_raysync_takes():
    found = [(page.name, words) for page in PAGES for words in commands_in(page)]
    assert len(found) > 25
    for page, (name, *arguments) in found:
        try:
            program.commands[name].make_context(name, arguments)
        except (KeyError, click.UsageError) as error:
            pytest.fail(f"{page}: raysync {name} {shlex.join(arguments)}: {error}")


def test_every_command_and_option_is_in_the_reference():
    reference = "".join(page.read_text() for page in (ROOT / "docs/reference").glob("*.md"))
    options = {name for command in program.commands.values() for each in command.params for name in each.opts}
    names = [*program.commands, *(name for name in options if name.startswith("-"))]
    assert [name for name in names if not re.search(rf"[` ]{name}[` ]", reference)] == []


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    listed = {target for target, _ in links_in(INDEX)}
    assert set(INDEX.parent.rglob("*.md")) - listed - {INDEX} == set()


@pytest.mark.parametrize(
    ("typed", "offered"), [("ap", "apply approve"), ("plan --repl", "--replace-head"), ("plan --driver k", "kuberay")]
)
def test_bash_completes_commands_options_and_values(tmp_path, typed, offered):
    (line,) = (each for each in (ROOT / "docs/reference/commands.md").read_text().splitlines() if "bash_source" in each)
    pressed = f"COMP_WORDS=(raysync {typed}) COMP_CWORD={len(typed.split())}; _raysync_completion raysync"
    script = f'{line}\n{pressed}; echo "${{COMPREPLY[@]}}"'
    assert shell(script, tmp_path).strip() == offered
