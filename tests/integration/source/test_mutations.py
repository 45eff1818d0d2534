"""Whatever is done to a manifest or to values, raysync answers with problems or with a plan."""

import copy
import json
import random
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from raysync.cli import raysync
from raysync.problems import Failure
from raysync.source import parse
from tests.support.simulator import Simulator
from tests.support.sources import loaded, write
from tests.unit.spec.helpers import paths_in, put

TESTS = Path(__file__).parents[2]
SEEDS = {
    "manifests": [*sorted(TESTS.glob("fixtures/frozen/*.yaml")), *sorted(TESTS.glob("cases/*/before.yaml"))],
    "values": [*sorted(TESTS.glob("fixtures/releases/*/values.yaml")), *sorted(TESTS.glob("cases/helm-*/*.yaml"))],
}
LIST = {"releases": [{"name": "a", "namespace": "ml", "values": ["a.yaml"]}]}
ODD = [None, "", " ", "x y", "é\x1b", "0", "$X", "'", "{{ x }}", ".inf", "1Gi", -1, 0, 3, 0.5, 1e30, 2**63, True, False]
ODD += [[], [None], [[]], ["x"], [{}], {}, {"": ""}, {"x": []}]
PIECES = [*"{}[]:,-&*!|'\"#\t\n\r", "  ", "<<: ", "\n---\n"]
COMMANDS = (["validate", "-o", "github"], ["render", "--driver", "direct"], ["render", "--driver", "kuberay"])


def mutated(chance, body):
    body = copy.deepcopy(body)
    values = {path: reduce(getitem, path, body) for path in paths_in(body)}
    target = chance.choice(list(values))
    # A value of the same type often stays valid, and so reaches the renderers and the planner.
    alike = [each for each in (*ODD, *values.values()) if type(each) is type(values[target])]
    if chance.random() < 0.1 and isinstance(target[-1], str):
        target = (*target[:-1], chance.choice([each[-1] for each in values if isinstance(each[-1], str)]))
    put(body, target, chance.choice(ODD if chance.random() < 0.4 else alike))
    text = json.dumps(body, indent=1)
    at = chance.randrange(len(text))
    return text[:at] + chance.choice(PIECES) + text[at + 1 :] if chance.random() < 0.1 else text


class WithOperator(Simulator):
    def serves(self, kind):
        return True

    def dry_write(self, step):
        return ""


def plan_both_ways(before, after):
    """A new cluster with each driver, and the change from the one that runs."""
    running = Simulator()
    running.desired = before
    for cluster in before.clusters:
        running.round(key=cluster.key)
    for world, driver in ((Simulator(), "direct"), (WithOperator(), "kuberay"), (running, "direct")):
        world.desired = after
        for cluster in after.clusters:
            assert world.plan(cluster.key, driver=driver).key == cluster.key


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", SEEDS)
def test_no_mutation_ends_in_a_traceback(kind, seed, tmp_path, capsys):
    chance = random.Random(seed)
    bodies = [each.body for file in SEEDS[kind] for each in parse(file.read_bytes(), "")[0]]
    outcomes = set()
    for _ in range(40):
        originals = {"a.yaml": chance.choice(bodies)} | ({"raysync.yaml": LIST} if kind == "values" else {})
        before = loaded(write(tmp_path, {name: json.dumps(body) for name, body in originals.items()}))
        name = "a.yaml" if chance.random() < 0.9 else list(originals)[-1]
        after = loaded(write(tmp_path, {name: mutated(chance, originals[name])}))
        for command in COMMANDS:
            with suppress(Failure):
                raysync.main([*command, str(tmp_path)], standalone_mode=False)
        plan_both_ways(before, after)
        assert after.clusters or after.companions or after.problems
        assert all(problem.file for problem in after.problems)
        outcomes.add(bool(after.clusters))
        capsys.readouterr()
    assert outcomes == {True, False}
