"""Charts that render differently each time."""

import pytest

from tests.support.charts import chart_file, config_map, listing, own_chart, packed, source_with
from tests.support.sources import loaded, write

pytestmark = pytest.mark.usefixtures("helm")


@pytest.mark.parametrize(
    "action",
    [
        "randAlphaNum 12",
        "uuidv4 | sha256sum",
        "now | unixEpoch",
        'now | date "2006-01-02"',
        'dateInZone "2006" (now) "UTC"',
        "now.Month",
        "tpl .Values.stamp .",
    ],
)
def test_a_field_that_varies_is_an_error_that_names_it(git_repo, action):
    git_repo.commit(source_with(config_map(f"{{{{ {action} | quote }}}}"), {"stamp": '{{ now | date "02" }}'}))
    desired = loaded(git_repo.url)
    [problem] = desired.problems
    assert str(problem).startswith('chart/templates/a.yaml: data.key of "etl": the chart renders this differently')
    assert "fixed value" in problem.remedy and "raysync.dev/ignore-fields: data.key" in problem.remedy
    assert problem.is_error and desired.companions == ()


def test_the_date_is_found_in_a_dependencys_archive_and_the_remedy_is_accepted(tmp_path):
    def write_with(annotations):
        files = own_chart("team-ray")
        cluster = files["team-ray/templates/cluster.yaml"].replace("\nspec:", f"\n  annotations: {annotations}\nspec:")
        stamp = '- name: worker\n          env: [{name: DAY, value: {{ now | date "Jan 2" }}}]'
        files["team-ray/templates/cluster.yaml"] = cluster.replace("- name: worker", stamp)
        write(tmp_path, {"chart/Chart.yaml": chart_file("all"), "chart/charts/.keep": ""} | listing())
        (tmp_path / "chart/charts/team-ray-0.1.0.tgz").write_bytes(packed(files))
        return loaded(tmp_path)

    field = "spec.workerGroupSpecs[cpu].template.spec.containers[worker].env[DAY].value"
    refused = write_with("{}")
    assert refused.clusters == () and f"ignore-fields: {field} " in refused.problems[0].remedy
    accepted = write_with(f"{{raysync.dev/ignore-fields: '{field}'}}")
    assert (len(accepted.clusters), accepted.problems) == (1, ())


@pytest.mark.parametrize(
    "template",
    [
        config_map("{{ .Values.word | default (randAlphaNum 8) }}"),
        config_map("{{ .Values.alert | quote }}"),
        config_map('{{ "now or never" | sha256sum | quote }}'),
        config_map("{{ keys .Values | sortAlpha | first }}"),
        config_map("x", "a-{{ randAlpha 8 | lower }}", "annotations: {helm.sh/hook: test}"),
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, labels: {roll: {{ randAlpha 8 }}}}",
    ],
)
def test_what_is_fixed_or_is_not_applied_is_no_error(tmp_path, template):
    desired = loaded(write(tmp_path, source_with(template, {"word": "fixed", "alert": "at {{ now }}"})))
    assert [each for each in desired.problems if each.is_error] == []


def test_a_name_that_varies_can_only_be_fixed(tmp_path):
    [problem] = loaded(write(tmp_path, source_with(config_map("x", "a-{{ randAlpha 8 | lower }}")))).problems
    assert problem.field.startswith("metadata.name") and problem.remedy == "Give it a fixed value."
