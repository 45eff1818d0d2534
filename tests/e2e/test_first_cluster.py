"""The guide to a first real cluster, as written, through to its job."""

import pytest

from tests.support.guides import follow, steps_of

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]


def test_the_guide_leads_to_a_job_that_succeeds(real, tmp_path_factory):
    steps = steps_of("first-cluster.md")
    for step in steps:
        step.commands = step.commands.replace("first-cluster", real.namespace)
        step.samples = [sample.replace("first-cluster", real.namespace) for sample in step.samples]
        # The fixture makes and removes the namespace, even if a step fails.
        step.commands = step.commands.replace("kubectl create namespace", ": ").replace(
            "kubectl delete namespace", ": "
        )
    steps[0].commands = steps[0].commands.replace(
        "git init", f"sed -i 's|image: .*|image: {real.image}|' hello.yaml\ngit init"
    )

    home = tmp_path_factory.mktemp("home")
    *_, submitted, removed = follow(steps, home, real.namespace, [real.kubeconfig], RAYSYNC_DRIVER="direct")

    assert "squares: [0, 1, 4, 9, 16]" in submitted.output
    assert len(submitted.pods) == 3
    assert removed.pods == {}
