"""The YAML inside serveConfigV2 and runtimeEnvYAML is checked by Ray's rules, at the lines of the file."""

import textwrap

import pytest
import yaml

from raysync.document import Source
from raysync.source import parse
from raysync.spec import load
from tests.support.workloads import job, service
from tests.unit.spec.helpers import paths_in
from tests.unit.spec.test_workloads import BOTH, edited, loaded

APP = "applications:\n- name: shop\n  import_path: shop:app\n"
DEPLOYMENT = APP + "  deployments:\n  - name: Cart\n"


def problems_in(text, key="serveConfigV2", annotations=None):
    """Each with the line of the file that it names."""
    manifest = (service if key == "serveConfigV2" else job)(annotations=annotations)
    manifest["spec"].pop(key, None)
    file = f"{yaml.safe_dump(manifest, sort_keys=False)}  {key}: |\n{textwrap.indent(text, '    ')}\n"
    documents, problems = parse(file.encode(), "ray.yaml")
    desired = load(Source(tuple(documents), tuple(problems)), "default", manage=BOTH)
    return [(each, file.splitlines()[each.line - 1]) for each in desired.problems]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (APP + "  route_prefix: a: b # here", "invalid YAML"),
        (APP + "  name: again # here", 'duplicate key "name"'),
        ("\n# A comment.\n" + APP + "  route_prefix: shop # here", 'applications[0].route_prefix: "shop" is not'),
        (APP + "- name: shop # here\n  import_path: a.b\n  route_prefix: /b", 'also has the name "shop"'),
        (APP + "- name: b # here\n  import_path: a.b", 'route_prefix "/", which is the default'),
        ("applications:\n- name: shop # here", "applications[0].import_path: is required"),
        ("applications:\n- import_path: shop # here", '"shop" is not an import path'),
        ("applications: # here\n  name: shop", "applications: must be a list"),
        ("proxy_location: HeadOnly # here", "applications: is required"),
        (APP + "proxy_location: Head # here", 'must be "EveryNode", "HeadOnly" or "Disabled"'),
        (APP + "  port: 80 # here", "Move it to http_options"),
        (APP + "  logging_config: {level: INFO} # here", "logging_config.level: unknown field"),
        (APP + "  runtime_env:\n    working_dir: ./src # here", "Serve takes only a URL"),
        (APP + "  runtime_env:\n    env_vars:\n      DEBUG: true # here", "env_vars.DEBUG: must be a string"),
        (DEPLOYMENT + "    num_replicas: 0 # here", 'must be a number above 0, or "auto"'),
        (
            DEPLOYMENT + "    num_replicas: 2 # here\n    autoscaling_config: {}",
            "cannot be used with autoscaling_config",
        ),
        (DEPLOYMENT + "    autoscaling_config:\n      min_replicas: 3 # here\n      max_replicas: 2", "(3) is above"),
        (DEPLOYMENT + "    ray_actor_options: {num_cpus: 500m} # here", "num_cpus: must be a number"),
    ],
)
def test_what_serve_refuses_is_an_error_at_its_line(text, says):
    [(problem, line)] = problems_in(text)
    assert problem.is_error and says in str(problem) and problem.remedy
    assert line.endswith("# here") and problem.field.startswith("spec.serveConfigV2")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (DEPLOYMENT + "    num_replica: 2 # here", 'Did you mean "num_replicas"?'),
        (DEPLOYMENT + "    num_gpus: 1 # here", "further in, under ray_actor_options"),
        (DEPLOYMENT + "    import_path: a.b # here", "further out, in the application"),
        (DEPLOYMENT + "  - name: Cart # here", "another deployment"),
        (APP + "  runtime_env:\n    working_dir: s3://${BUCKET}/a.zip # here", "nothing will expand ${BUCKET}"),
    ],
)
def test_what_serve_passes_over_is_a_warning_at_its_line(text, says):
    [(problem, line)] = problems_in(text)
    assert not problem.is_error and says in str(problem) and line.endswith("# here")


@pytest.mark.parametrize(
    "text",
    [
        "applications: []",
        APP + "  args: []\n  runtime_env: ''",
        APP + "  route_prefix: null\n- {name: b, import_path: a.b, route_prefix: null}",
        APP + "  args: {anything: ['${GOES}']}\n  runtime_env: {env_vars: {PATH: '${PATH}:/opt'}, pip: [torch]}",
        DEPLOYMENT + "    num_replicas: auto\n    autoscaling_config: {min_replicas: 0}",
        DEPLOYMENT + "    num_replicas: null\n    autoscaling_config: {min_replicas: 5}",
        DEPLOYMENT + "    max_ongoing_requests: '5'\n    user_config: [1]\n    max_queued_requests: -1",
    ],
)
def test_what_serve_accepts_has_no_problem(text):
    assert problems_in(text) == []


def test_a_field_that_is_newer_than_raysync_can_be_allowed():
    allowed = {"raysync.dev/allow-unknown-fields": "colour"}
    assert problems_in(APP + "logging_config: {colour: true}", annotations=allowed) == []


def test_a_message_that_quotes_a_line_quotes_the_files():
    [(problem, _)] = problems_in(APP + "  name: again")
    assert f"first set on line {problem.line - 2}" in problem.cause


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("pip: [a]\nconda: b # here", "spec.runtimeEnvYAML.conda: cannot be used with pip"),
        ("env_vars:\n  EPOCHS: 10 # here", "must be a string. Put it in quotes."),
        ("env_vars: # here\n- A=b", "must be a mapping"),
        ("working_dir: .\nenv_var: {} # here", 'Did you mean "env_vars"?'),
    ],
)
def test_a_jobs_runtime_environment_is_checked_too(text, says):
    [(problem, line)] = problems_in(text, "runtimeEnvYAML")
    assert says in str(problem) and line.endswith("# here")


@pytest.mark.parametrize(
    ("text", "says"), [("a: 1\n---\nb: 2", "several YAML documents"), ("- pip", "must be a mapping")]
)
def test_the_text_must_be_one_mapping(text, says):
    [(problem, line)] = problems_in(text, "runtimeEnvYAML")
    assert problem.is_error and says in problem.cause and "runtimeEnvYAML" in line


def test_a_text_in_quotes_is_blamed_at_its_key_with_the_line_inside_it():
    [problem] = loaded(job(runtimeEnvYAML="pip: []\npip: []\n")).problems
    assert problem.field == "spec.runtimeEnvYAML" and problem.cause.startswith("on line 2 of this text, duplicate key")


@pytest.mark.parametrize("text", ["env_vars: {TOKEN:hunter2}", "env_vars: {A: *hunter2}", "token=hunter2: 1"])
def test_no_problem_shows_a_secret(text):
    [(problem, _)] = problems_in(text, "runtimeEnvYAML")
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize("wrong", [None, [], [None], [[]], {}, "x", -1])
def test_no_value_in_any_field_of_the_config_crashes_the_checks(wrong):
    config = yaml.safe_load(
        DEPLOYMENT + "    autoscaling_config: {min_replicas: 1}\n"
        "    ray_actor_options: {runtime_env: {py_modules: ['s3://a/b.zip'], env_vars: {A: b}}}"
    )
    for path in paths_in(config):
        desired = loaded(service(serveConfigV2=yaml.safe_dump(edited(config, {path: wrong}))))
        assert desired.workloads or desired.problems, path


@pytest.mark.parametrize(("manifest", "key"), [(service, "serveConfigV2"), (job, "runtimeEnvYAML")])
def test_a_forgotten_bar_is_named(manifest, key):
    [problem] = loaded(manifest(**{key: {"a": 1}})).problems
    assert problem.is_error and f'"{key}: |"' in problem.remedy
