"""Runs a guide's commands in one shell, as a reader would, and checks the output that the guide shows.

A ```sh block is run. A ```text block after it is a sample of its output, where "..." stands for anything.
A ```shell block is for the reader to adapt, and is not run.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.cli import ROOT

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]+)|" + BLOCK.pattern, BLOCK.flags)
# Commit IDs, template hashes, UIDs, times and ports differ from run to run.
_VARYING = re.compile(r"\b[0-9a-f]{7,8}(-[0-9a-f-]{27})?\b|\d{4}-\d\d-\d\d[T ][\d:]{8}|(?<=127\.0\.0\.1:)\d+")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass
class Step:
    """One block of commands. Once it has run, it has its output and the pods that it left, by UID."""

    heading: str
    commands: str
    samples: list = field(default_factory=list)
    output: str = ""
    pods: dict = field(default_factory=dict)


def steps_of(guide):
    steps, heading = [], ""
    for title, language, text in _HEADING_OR_BLOCK.findall((ROOT / "docs/guides" / guide).read_text()):
        heading = title or heading
        if language == "sh":
            steps.append(Step(heading, text))
        elif language == "text":
            steps[-1].samples.append(text)
    return steps


def shell(script, home, **variables):
    """Runs a script in the checkout, with its raysync on the PATH. Returns stdout and stderr together."""
    (launcher := home / "raysync").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m raysync "$@"\n')
    launcher.chmod(0o755)
    author = {f"GIT_{role}_{part}": "ana@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    path = f"{home}:{variables.pop('PATH', os.environ['PATH'])}"
    given = author | {"HOME": home, "TMPDIR": home, "PYTHONPATH": ROOT, "PATH": path} | variables
    with open(log := home / "shell.log", "w") as output:
        process = subprocess.Popen(
            ["bash", "-euc", script],
            cwd=ROOT,
            env={name: str(value) for name, value in given.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        process.wait()
    finally:
        # A script that fails half-way may leave a sync in the background.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, log.read_text()
    return log.read_text()


def follow(steps, home, namespace, kubeconfigs, **variables):
    """Runs the steps against the first kubeconfig, and notes the namespace's pods in all of them after each."""
    script, end = "", "--- end of the step ---\n"
    for number, step in enumerate(steps):
        script += f"{step.commands}echo {shlex.quote(end.strip())}\n"
        for kubeconfig in kubeconfigs:
            listing = ["kubectl", f"--kubeconfig={kubeconfig}", "get", f"--raw=/api/v1/namespaces/{namespace}/pods"]
            script += f'{shlex.join(listing)} >> "$HOME/pods-{number}"\n'
    outputs = shell(script, home, KUBECONFIG=kubeconfigs[0], **variables).split(end)
    for number, step in enumerate(steps):
        step.output = outputs[number]
        lists = (json.loads(line) for line in (home / f"pods-{number}").read_text().splitlines() if line)
        pods = (pod for each in lists for pod in each["items"] if "deletionTimestamp" not in pod["metadata"])
        step.pods = {pod["metadata"]["uid"]: pod for pod in pods}
    for step in steps:
        for sample in step.samples:
            assert shows(step.output, sample), f"{step.heading}: the guide shows\n{sample}\nbut got\n{step.output}"
    return steps


def shows(output, sample):
    """Whether the output has each of the sample's lines, in order."""
    remaining = iter(_comparable(output))
    patterns = (".*".join(map(re.escape, line.split("..."))) for line in _comparable(sample))
    return all(any(re.fullmatch(pattern, line) for line in remaining) for pattern in patterns)


def _comparable(text):
    lines = (" ".join(_VARYING.sub("*", line).split()) for line in _COLOUR.sub("", text).splitlines())
    return [line for line in lines if line not in ("", "...")]
