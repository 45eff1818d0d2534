"""KubeRay's own samples, against the real API server."""

import yaml

from raysync.source import Location, read_source
from raysync.spec import load, refusals


def prepared(kube, conformance_dir, namespace):
    """Every sample's clusters, renamed so that one run can apply them all, and their companions."""
    clusters, companions = [], {}
    for number, file in enumerate(sorted((conformance_dir / "samples").glob("*.yaml"))):
        desired = load(read_source(Location(str(file))), namespace)
        for each in desired.companions:
            companions[each.kind, each.key.name] = each.body | {"metadata": {"name": each.key.name}}
        for index, each in enumerate(desired.clusters):
            metadata = each.manifest["metadata"] | {"name": f"sample-{number}-{index}", "namespace": namespace}
            clusters.append((each, each.manifest | {"metadata": metadata}))
    # Some samples expect their reader to have made a service account.
    accounts = {group.template.pod_spec.get("serviceAccountName") for each, _ in clusters for group in each.groups}
    for name in accounts - {None, "default"} - {name for kind, name in companions if kind == "ServiceAccount"}:
        kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}, namespace)
    return clusters, list(companions.values())


def test_every_sample_applies_or_is_refused_by_name(app, kube, namespace, conformance_dir):
    clusters, companions = prepared(kube, conformance_dir, namespace)
    accepted = [manifest for cluster, manifest in clusters if not refusals(cluster, "direct")]
    assert len(accepted) > len(clusters) / 2
    assert all(problem.field for cluster, _ in clusters for problem in refusals(cluster, "direct"))

    for_volcano = [each for each in accepted if "volcano.sh/queue-name" in each["metadata"].get("labels", {})]
    assert "no PodGroup CRD" in app.write(*for_volcano).plan(expect=1).err
    accepted = [each for each in accepted if each not in for_volcano]

    app.write(yaml.safe_dump_all([*companions, *accepted])).apply()
    assert len(app.pods("headgroup")) == sum(not each["spec"].get("suspend") for each in accepted)
    assert not app.planned()["changed"]
