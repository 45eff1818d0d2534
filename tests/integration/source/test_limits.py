"""Input far past a limit is refused by a process that has little memory."""

import json
import resource
import subprocess
import sys

import pytest

from raysync import limits
from tests.support.cli import ROOT
from tests.support.sources import write
from tests.unit.spec.helpers import A, manifest

MEMORY = 400 * limits.MIB


def doubling(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


def many_groups():
    shared = "common: {containerEnv: [" + "{name: A}," * 10_000 + "]}\n"
    groups = "additionalWorkerGroups:\n" + "".join(f"  g{n}: {{}}\n" for n in range(10_000))
    return {"raysync.yaml": "releases: [{name: a, values: v.yaml}]", "v.yaml": shared + groups}


def refused(folder):
    done = subprocess.run(
        [sys.executable, "-m", "raysync", "validate", folder],
        cwd=ROOT,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY)),
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


PAST_A_LIMIT = {
    "more than 10,000 documents": lambda: {"a.yaml": "---\n" * 4_000_000},
    "nested more than 100 deep": lambda: {"a.yaml": "[" * 4_000_000},
    'a.yaml:2: duplicate key "a", first set on line 1, and over': lambda: {"a.yaml": "a: b\n" * 3_000_000},
    "aliases expand to more than 500,000": lambda: {"a.yaml": doubling(60)},
    "aliases and Helm releases expand": lambda: {f"{n}.yaml": doubling(15) for n in range(500)},
    "releases expand the source": many_groups,
    "a.yaml:18: aliases expand": lambda: {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": doubling(60)},
    "a number from 0 to 50000": lambda: {"a.json": json.dumps(manifest({f"{A}.replicas": 10**9}))},
    "the limit is 50000": lambda: {"a.json": json.dumps(manifest({f"{A}.numOfHosts": 50_000}))},
}


@pytest.mark.parametrize("says", PAST_A_LIMIT)
def test_small_files_that_would_grow_are_refused(tmp_path, says):
    assert says in refused(write(tmp_path, PAST_A_LIMIT[says]()))


@pytest.mark.parametrize(("files", "says"), [(1, "larger than 16 MiB"), (100, "more than 256 MiB")])
def test_huge_files_are_refused_unread(tmp_path, files, says):
    for number in range(files):
        with open(tmp_path / f"{number}.yaml", "wb") as sparse:
            sparse.truncate(1024 * limits.MIB)
    assert says in refused(tmp_path)
