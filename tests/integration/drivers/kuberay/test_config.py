"""A changed ConfigMap under the operator."""

from tests.support.config import config_map, reading, restarting
from tests.support.manifests import group


def test_a_change_replaces_the_readers_and_leaves_the_templates_alone(app, kube, namespace):
    def templates():
        return [each["template"] for each in kube.get("rayclusters", "ray", namespace)["spec"]["workerGroupSpecs"]]

    ray = restarting(reading(group("cpu", 2)), group("other", 1))
    before, readers, written = app.up(ray, config_map("1")), app.uids("cpu"), templates()
    after = app.up(ray, config_map("2"))
    assert (before.items() - after.items(), len(after), templates()) == (set(readers.items()), 4, written)
    app.plan("--detailed-exitcode")
