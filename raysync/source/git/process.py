"""Runs git so that it cannot prompt, cannot hang and leaves no process behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from raysync import limits
from raysync.problems import Failure

# Git sets these for its hooks, and they would point every command at the hook's repository.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
_QUIET = {
    "GCM_INTERACTIVE": "never",
    # Without this, a partial clone would fetch what it lacks, with no time limit.
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_ASKPASS": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
    # Without this, `git status` rewrites the user's index.
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LANGUAGE": "C",
    "LC_ALL": "C",
    "SSH_ASKPASS_REQUIRE": "never",
}
_KEPT_ERROR_BYTES = 8192


class GitError(Exception):
    """Git failed, or its data is damaged. The text is Git's own and not yet safe to show."""


class Stalled(GitError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"gave up after {seconds:g} s")


class NoGit(Failure):
    def __init__(self) -> None:
        super().__init__("the git program cannot be run", "Install Git 2.31 or later and put it on the PATH.")


def run(*args: str) -> bytes:
    """Runs a command that needs no network, without the cost of importing GitPython."""
    with started(*args) as process:
        return _output(process, limits.GIT_COMMAND_SECONDS)


def run_remote(args: Sequence[str], env: Mapping[str, str], silence: float) -> bytes:
    """Runs a command that talks to a server, and ends it once it has printed nothing for `silence` seconds."""
    try:
        from git import Git
    except ImportError:
        raise NoGit from None

    # GitPython can add variables but not remove them.
    unset = [word for name in os.environ if _is_unwanted(name) for word in ("-u", name)]
    # A Git object, unlike a Repo, keeps no helper processes. Its own timeout is a total, too blunt for a download.
    git: Any = Git()
    handle = git.execute(["env", *unset, "git", *args], env={**_QUIET, **env}, as_process=True, start_new_session=True)
    with _ending(handle.proc) as process:
        return _output(process, silence)


@contextmanager
def started(*args: str, stderr: int = subprocess.PIPE) -> Iterator[subprocess.Popen[bytes]]:
    env = {name: value for name, value in os.environ.items() if not _is_unwanted(name)} | _QUIET
    pipe = subprocess.PIPE
    try:
        # A new session has no terminal to prompt on, and can be ended as a whole.
        process = subprocess.Popen(
            ["git", *args], stdin=pipe, stdout=pipe, stderr=stderr, env=env, start_new_session=True
        )
    except (FileNotFoundError, PermissionError):
        raise NoGit from None
    with _ending(process):
        yield process


def _is_unwanted(name: str) -> bool:
    # Traces can hold credentials, and would make a stalled command look busy.
    return name in _REPOSITORY_VARIABLES or name.startswith(("GIT_TRACE", "GIT_CURL_VERBOSE"))


@contextmanager
def _ending(process: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        # As process 1 of a container we inherit git's children, and nobody else would collect them.
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-process.pid, 0)
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            with suppress(BrokenPipeError):
                stream.close()


def _output(process: subprocess.Popen[bytes], silence: float) -> bytes:
    assert process.stdout and process.stderr
    output, errors = bytearray(), bytearray()
    begun = heard = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        while selector.get_map():
            # A shared ssh connection outlives git and keeps its pipes open.
            has_ended = process.poll() is not None
            ready = selector.select(0 if has_ended else 0.1)
            if has_ended and not ready:
                break
            for key, _ in ready:
                heard = time.monotonic()
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            del errors[:-_KEPT_ERROR_BYTES]
            if time.monotonic() - heard > silence:
                raise Stalled(silence)
            if time.monotonic() - begun > limits.GIT_COMMAND_SECONDS:
                raise Stalled(limits.GIT_COMMAND_SECONDS)
    try:
        status = process.wait(silence)
    except subprocess.TimeoutExpired:
        raise Stalled(silence) from None
    if status:
        raise GitError(errors.decode(errors="replace"))
    return bytes(output)
