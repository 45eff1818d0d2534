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
status = subprocess.call(sys.argv[2:])
with open(sys.argv[1], "w") as file:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
sys.exit(status)
"""


def run(*argv, kubeconfig=None):
    """The seconds that the program took."""
    return _seconds_and_output(argv, kubeconfig)[0]


def _seconds_and_output(argv, kubeconfig, status=0):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RAYSYNC_")}
    if kubeconfig:
        # The sandbox's discovery and rendered charts would otherwise be kept in the user's home.
        environment |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(Path(kubeconfig).with_name("kubectl-cache"))}
        environment["RAYSYNC_CACHE_DIR"] = str(Path(kubeconfig).with_name("raysync-cache"))
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        code = subprocess.call(list(map(str, argv)), env=environment, stdout=output, stderr=output)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read().decode(errors="replace")
    assert code == status, f"{argv} exited with {code}:\n{text[-3000:]}"
    return seconds, text


def peak_megabytes(*argv, kubeconfig=None):
    return peak_megabytes_and_output(*argv, kubeconfig=kubeconfig)[0]


def peak_megabytes_and_output(*argv, kubeconfig=None, status=0):
    """Through a small go-between, since Linux counts the memory of the parent into a child's peak."""
    with tempfile.NamedTemporaryFile("r") as file:
        _, output = _seconds_and_output([sys.executable, "-c", _REPORT_PEAK, file.name, *argv], kubeconfig, status)
        return int(file.read()) / 1024, output


def in_turn(runs, contestants):
    """The median seconds of each. They alternate, so that a slow spell of the machine falls on all."""
    rounds = [{name: attempt() for name, attempt in contestants.items()} for _ in range(runs)]
    return {name: statistics.median(each[name] for each in rounds) for name in contestants}


def until(condition, timeout=900, poll_seconds=0.05):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(poll_seconds)


def row(work, measured, target, met):
    print(f"| {work} | {measured} | {target} | {'met' if met else '**missed**'} |", flush=True)


def ratio_row(work, ours, theirs, target):
    row(work, f"{ours:.3g} s / {theirs:.3g} s = {ours / theirs:.2f}", f"{target}", ours / theirs <= target)


def figure_row(work, measured):
    """For work that has no target."""
    print(f"| {work} | {measured} | | |", flush=True)


def skipped(work, why):
    figure_row(work, f"not run: {why}")


def spread(seconds):
    return f"median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
