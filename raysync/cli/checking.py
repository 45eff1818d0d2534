"""The work of `validate` and `render`."""

import os

import click
from click.core import ParameterSource

from raysync.cli import console, inputs
from raysync.cli.yaml_output import as_yaml
from raysync.document import Json
from raysync.plan.companions import used_by
from raysync.problems import Failure, Problem, errors_in
from raysync.render import Identity, cluster_objects
from raysync.render.raycluster import for_operator
from raysync.report.lines import Line, Tone
from raysync.report.plan_json import FORMAT, problems_json
from raysync.spec import refusals
from raysync.spec.model import Cluster, Desired
from raysync.text import count

_IN_MESSAGE = {ord(each): f"%{ord(each):02X}" for each in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(each): f"%{ord(each):02X}" for each in ":,"}


def run_validate(given: Json) -> int:
    desired = _of_every_source(given)
    clusters, problems = _selected(desired, given["cluster"]), list(desired.problems)
    if given["driver"] != "auto":
        problems += [problem for cluster in clusters for problem in refusals(cluster, given["driver"])]
    errors = len(errors_in(problems))
    if given["output"] == "json":
        names = [{"namespace": each.key.namespace, "name": each.key.name, "file": each.file} for each in clusters]
        report = {"valid": not errors, "clusters": names, "problems": problems_json(problems)}
        console.show_json({"formatVersion": FORMAT, **report})
        return 1 if errors else 0
    if given["output"] == "github":
        console.write("".join(map(_annotation, problems)))
    else:
        console.report(problems)
    found = f"{count(errors, 'error')}, {count(len(problems) - errors, 'warning')}"
    valid = f"{count(len(clusters), 'valid cluster')}, {count(len(desired.companions), 'other object')}"
    console.show([Line(f"{valid}; {found}.", Tone.BAD if errors else Tone.GOOD)])
    return 1 if errors else 0


def _of_every_source(given: Json) -> Desired:
    """Each is loaded alone: two overlays may well give one name to clusters that never meet."""
    # click would split the variable at spaces.
    is_variable = click.get_current_context().get_parameter_source("source") is ParameterSource.ENVIRONMENT
    sources = [os.environ["RAYSYNC_SOURCE"]] if is_variable else given["source"] or ["."]
    parts = []
    for source in dict.fromkeys(sources):
        try:
            parts.append(inputs.read(given | {"source": source}, given["namespace"] or "default")[0])
        except Failure as failure:
            parts.append(Desired(problems=failure.problems))
    return Desired(
        tuple(each for part in parts for each in part.clusters),
        tuple(each for part in parts for each in part.companions),
        tuple(dict.fromkeys(each for part in parts for each in part.problems)),
    )


def _annotation(problem: Problem) -> str:
    """A workflow command of GitHub Actions. The log shows only its message, so that has the place too."""
    properties = {"title": "raysync", "file": problem.file, "line": problem.line}
    listed = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{problem.severity} {listed}::{str(problem).translate(_IN_MESSAGE)}\n"


def run_render(given: Json) -> None:
    options = inputs.options(given, "default")
    desired, _ = inputs.read(given, options.namespace)
    driver = "kuberay" if given["driver"] == "kuberay" else "direct"
    clusters = _selected(desired, options.clusters)
    problems = [*desired.problems, *(problem for cluster in clusters for problem in refusals(cluster, driver))]
    if errors_in(problems):
        raise Failure(problems)
    console.report(problems)
    objects = [
        each.body for each in (used_by(clusters, desired.companions) if options.clusters else desired.companions)
    ]
    for cluster in clusters:
        # The real id is drawn when the cluster is first applied.
        identity = Identity(cluster.key, options.owner, f"{cluster.key.namespace}-{cluster.key.name}")
        objects += [for_operator(cluster.manifest)] if driver == "kuberay" else cluster_objects(identity, cluster)
    console.write(as_yaml(objects))


def _selected(desired: Desired, names: tuple[str, ...]) -> list[Cluster]:
    known = {name: cluster.key for cluster in desired.clusters for name in (cluster.key.name, str(cluster.key))}
    if (unknown := [name for name in names if name not in known]) and not errors_in(desired.problems):
        raise Failure(f"the source has no cluster named {unknown[0]}", "Check --cluster.")
    return [each for each in desired.clusters if not names or each.key.name in names or str(each.key) in names]
