"""KubeRay's own samples, against the real API server."""

import yaml

from raysync.source import Location, read_source
from raysync.spec import load, refusals


def samples(conformance_dir, namespace):
    """Every sample's cluster and companions, under names of their own so that one run can apply them all."""
    clusters, companions = [], {}
    for number, file in enumerate(sorted((conformance_dir / "samples").glob("*.yaml"))):
        desired = load(read_source(Location(str(file))), namespace)
        for each in desired.companions:
            companions[each.kind, each.key.name] = each.body | {"metadata": {"name": each.key.name}}
        for index, each in enumerate(desired.clusters):
            metadata = each.manifest["metadata"] | {"name": f"sample-{number}-{index}", "namespace": namespace}
            clusters.append((each, each.manifest | {"metadata": metadata}))
    return clusters, list(companions.values())


def needs(manifest):
    """What a sample expects its reader to have set up."""
    spec = manifest["spec"]
    for group in (spec["headGroupSpec"], *spec.get("workerGroupSpecs", ())):
        if account := group["template"]["spec"].get("serviceAccountName"):
            yield account


def test_every_sample_applies_or_is_refused_by_name(app, kube, namespace, conformance_dir):
    clusters, companions = samples(conformance_dir, namespace)
    accepted = [manifest for cluster, manifest in clusters if not refusals(cluster, "direct")]
    assert len(accepted) > len(clusters) / 2
    assert all(problem.field for cluster, _ in clusters for problem in refusals(cluster, "direct"))
    provided = {each["metadata"]["name"] for each in companions if each["kind"] == "ServiceAccount"}
    for account in {name for manifest in accepted for name in needs(manifest)} - provided - {"default"}:
        kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}, namespace)

    app.write(yaml.safe_dump_all([*companions, *accepted])).apply()
    assert len(app.pods("headgroup")) == sum(not each["spec"].get("suspend") for each in accepted)
    assert not app.planned()["changed"]
