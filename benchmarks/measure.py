"""Runs programs in turn, and reports medians."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RAYSYNC = Path(sys.executable).with_name("raysync")


_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
with open(sys.argv[1], "w") as file:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
"""


def run(*argv, kubeconfig=None):
    """The seconds that the program took."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RAYSYNC_")}
    if kubeconfig:
        # kubectl would otherwise keep the sandbox's discovery in the user's home.
        environment |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(Path(kubeconfig).with_name("kubectl-cache"))}
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        code = subprocess.call(list(map(str, argv)), env=environment, stdout=output, stderr=output)
        seconds = time.perf_counter() - started
        output.seek(0)
        assert not code, f"{argv} exited with {code}:\n{output.read().decode()[-3000:]}"
    return seconds


def peak_megabytes(*argv, kubeconfig=None):
    """Through a small go-between, since Linux counts the memory of the parent into a child's peak."""
    with tempfile.NamedTemporaryFile("r") as file:
        run(sys.executable, "-c", _REPORT_PEAK, file.name, *argv, kubeconfig=kubeconfig)
        return int(file.read()) / 1024


def in_turn(runs, contestants):
    """The median seconds of each. They alternate, so that a slow spell of the machine falls on all."""
    rounds = [{name: attempt() for name, attempt in contestants.items()} for _ in range(runs)]
    return {name: statistics.median(each[name] for each in rounds) for name in contestants}


def until(condition, timeout=900):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.05)


def row(work, measured, target, met):
    print(f"| {work} | {measured} | {target} | {'met' if met else '**missed**'} |", flush=True)


def ratio_row(work, ours, theirs, target):
    row(work, f"{ours:.3g} s / {theirs:.3g} s = {ours / theirs:.2f}", f"{target}", ours / theirs <= target)


def skipped(work, why):
    print(f"| {work} | not run: {why} | | |", flush=True)
