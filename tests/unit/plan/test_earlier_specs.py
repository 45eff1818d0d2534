"""Which commits an earlier spec is known by, when a blocked commit follows it."""

import pytest

from raysync.document import Revision
from raysync.state.earlier_specs import with_replaced
from raysync.values import replace
from tests.support.manifests import cluster, group, head
from tests.support.simulator import Simulator


@pytest.mark.parametrize("blocked_replicas", [3, 4])
def test_a_spec_is_known_by_each_commit_that_ran_it_and_not_by_a_blocked_one(blocked_replicas):
    sim, kept, commit_by_count = Simulator("direct"), [], {2: "first", 3: "scaled", 4: "blocked"}

    def apply(manifest, **consent):
        nonlocal kept
        for step in sim.commit(manifest).plan(**consent).steps:
            if replaced := step.replaces:
                # The simulator's commits have no names.
                revision = Revision(commit_by_count[replaced.record.cluster.workers[0].replicas])
                kept = with_replaced(kept, replace(replaced, record=replace(replaced.record, revision=revision)))
        return sim.apply(**consent)

    sim.up(cluster(group(replicas=2)))
    apply(cluster(group(replicas=3)))
    new_head = cluster(group(replicas=blocked_replicas), head=head(memory="2Gi"))
    assert apply(new_head).blocks
    apply(new_head, replace_head=True)
    assert [[each.commit for each in spec.revisions] for spec in kept] == [["scaled", "first"]]
