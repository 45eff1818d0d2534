"""A chart with a random value in a pod template."""

from tests.support.charts import listing, own_chart
from tests.support.sources import write

ANNOTATION = "raysync.dev/ignore-fields: spec.headGroupSpec.template.metadata.annotations.roll"


def test_a_new_render_of_an_ignored_random_field_changes_no_template(helm, raysync, kube, namespace, tmp_path):
    files = own_chart() | listing()
    cluster = files["chart/templates/cluster.yaml"].replace("\nspec:", f"\n  annotations:\n    {ANNOTATION}\nspec:")
    random = "template:\n      metadata: {annotations: {roll: {{ randAlpha 12 }}}}"
    write(tmp_path, files | {"chart/templates/cluster.yaml": cluster.replace("template:", random, 1)})
    specs = []
    for workers in (2, 3):
        write(tmp_path, {"chart/values.yaml": f"workers: {workers}"})
        raysync(["apply", tmp_path, "--driver", "kuberay", "--yes"])
        specs.append(kube.get("rayclusters", "etl", namespace)["spec"])
    assert specs[0]["headGroupSpec"] == specs[1]["headGroupSpec"]
    assert [each["workerGroupSpecs"][0]["replicas"] for each in specs] == [2, 3]
