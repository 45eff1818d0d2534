import subprocess
from pathlib import Path

import pytest

from tests.support.sources import names, read, refusal, script
from tests.support.waiting import eventually


@pytest.fixture
def ssh(tmp_path, monkeypatch):
    """Stands in for ssh, so no connection is made. By default it runs the server's side here."""

    def install(body='for last; do :; done; exec sh -c "$last"'):
        path = script(tmp_path / "ssh", f'echo "$@" >> {tmp_path}/arguments\n{body}')
        monkeypatch.setenv("GIT_SSH_COMMAND", path)
        return path

    return install


@pytest.mark.parametrize("start", ["ssh://git@git.invalid:2222", "git@git.invalid:", "git.invalid:"])
def test_ssh_urls_are_read_in_batch_mode(repo, ssh, tmp_path, start):
    ssh()
    assert names(read(f"{start}{repo.path}")) == ["one"]
    assert ["BatchMode=yes" in call for call in (tmp_path / "arguments").read_text().splitlines()] == [True, True]


def test_the_configured_ssh_command_is_kept(repo, ssh, tmp_path, monkeypatch):
    (Path.home() / ".gitconfig").write_text(f"[core]\nsshCommand = {ssh()} -i deploy-key\n")
    monkeypatch.delenv("GIT_SSH_COMMAND")
    assert names(read(f"git.invalid:{repo.path}")) == ["one"]
    assert (tmp_path / "arguments").read_text().startswith("-i deploy-key -o BatchMode=yes")


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("git@git.invalid: Permission denied (publickey).", "refused the ssh key"),
        ("Host key verification failed.", "known_hosts"),
        ("ssh: Could not resolve hostname git.invalid", "cannot reach the server (Could not resolve hostname"),
        ("ERROR: Repository not found.", "no such repository"),
        ("Your account is suspended", "Your account is suspended"),
    ],
)
def test_an_ssh_failure_is_one_line(ssh, said, cause):
    ssh(f"echo '{said}' >&2; exit 255")
    assert cause in refusal("git@git.invalid:x.git")


def test_a_stalled_ssh_is_ended(ssh, tmp_path, monkeypatch):
    ssh(f"echo $$ > {tmp_path}/pid; exec sleep 100")
    monkeypatch.setenv("RAYSYNC_GIT_TIMEOUT", "1")
    assert "not answering" in refusal("git.invalid:x.git")
    command = ["ps", "-o", "stat=", "-p", (tmp_path / "pid").read_text().strip()]
    eventually(lambda: subprocess.run(command, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"))
