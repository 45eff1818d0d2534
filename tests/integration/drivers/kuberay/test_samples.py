import yaml

from tests.integration.cli.test_samples import prepared


def test_every_sample_applies_and_a_second_plan_is_empty(app, kube, namespace, conformance_dir):
    clusters, companions = prepared(kube, conformance_dir, namespace)
    app.write(yaml.safe_dump_all([*companions, *(manifest for _, manifest in clusters)])).apply()

    assert len(kube.list("rayclusters", namespace)) == len(clusters) > 25
    assert "No changes" in app.plan().out


def test_every_sample_is_exported_and_adopted_with_its_spec_untouched(
    untended, raysync, kube, namespace, conformance_dir
):
    clusters, _ = prepared(kube, conformance_dir, namespace)
    for cluster, manifest in clusters:
        kube.create(manifest | {"spec": cluster.document.body["spec"]})
    specs = [each["spec"] for each in kube.list("rayclusters", namespace)]

    untended.write(raysync("export").out).apply("--adopt")
    assert [each["spec"] for each in kube.list("rayclusters", namespace)] == specs
