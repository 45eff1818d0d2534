"""The options that several commands share. A command receives each group of them as one frozen dataclass."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from raysync.operations.inputs import AppOptions, ConnectionOptions, ConsentOptions, ScopeOptions, SourceOptions
from raysync.text import seconds_in

Decorator = Callable[[Any], Any]


class Duration(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value) + ("s" if re.fullmatch(r"[0-9.]+", str(value)) else "")
        if (seconds := seconds_in(text)) is None:
            self.fail(f"{value!r} is not a duration such as 15s, 30m or 1h30m.", param, ctx)
        return seconds


class Span(Duration):
    """How long a request lasts."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = super().convert(value, param, ctx)
        if not 1 <= seconds <= 365 * 86400:
            self.fail(f"{value!r} is not between 1s and 365d.", param, ctx)
        return seconds


class Name(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A name that ends up in a label, a selector or a URL."""

    name = "name"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?", value):
            self.fail(
                f'{value!r} is not a valid name. Use up to 63 lower-case letters, digits and inner "-".', param, ctx
            )
        return str(value)


class SwitchableKind(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "kind"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from raysync.spec.kinds import switchable_kind

        kind = switchable_kind(value)
        if not isinstance(kind, str):
            self.fail(str(kind), param, ctx)
        return kind


class ChartRepository(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "prefix"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from raysync.source.helm.remote.address import Address, BadAddress

        try:
            return str(Address.parse(value))
        except BadAddress as error:
            self.fail(f"it {error}.", param, ctx)


def option(*names: str, **settings: Any) -> Decorator:
    long = next(name for name in names if name.startswith("--"))
    variable = "RAYSYNC_" + long[2:].upper().replace("-", "_")
    return click.option(*names, envvar=variable, show_default=bool(settings.get("default")), **settings)


def flag(*names: str, help: str) -> Decorator:
    return option(*names, is_flag=True, help=help)


def group(parameter: str, kind: type, *decorators: Decorator, **renamed: str) -> Decorator:
    """Adds options to a command, and passes them to it as one `kind`, under the name `parameter`.

    Each field is filled from the option of the same name, unless `renamed` gives that field another option.
    """
    option_of = {field.name: renamed.get(field.name, field.name) for field in fields(kind)}

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def gather(**arguments: Any) -> Any:
            values = {field: arguments.pop(name) for field, name in option_of.items() if name in arguments}
            return command(**arguments, **{parameter: kind(**values)})

        for decorator in reversed(decorators):
            gather = decorator(gather)
        return gather

    return decorate


def lasting(help: str) -> Decorator:
    return option("--for", "seconds", type=Span(), help=help)


def output(*formats: str) -> Decorator:
    return option("-o", "--output", type=click.Choice(formats), default=formats[0], help="The form of the result.")


def source(several: bool = False) -> Decorator:
    """With `several`, the command gets the SOURCE arguments apart, as `addresses`."""
    settings: dict[str, Any] = {"envvar": "RAYSYNC_SOURCE", "required": False, "shell_complete": _paths}
    if several:
        argument = click.argument("addresses", nargs=-1, metavar="[SOURCE]...", **settings)
    else:
        argument = click.argument("source", **settings)
    return group(
        "source",
        SourceOptions,
        argument,
        option("--ref", default="", help="The branch, tag or commit to read."),
        option("--path", default="", help="The folder or file within the source."),
        option(
            "--values",
            multiple=True,
            type=click.Path(readable=False, allow_dash=True),
            metavar="FILE",
            help="Read only these values of the ray-cluster Helm chart, from SOURCE if one is given. Later files win.",
        ),
        option("--release", default="", metavar="NAME", help="The name of the Helm release, for --values."),
        option(
            "--allow-chart-repo",
            multiple=True,
            type=ChartRepository(),
            help="Let releases fetch charts from this https:// or oci:// address, and from those below it.",
        ),
        option("--include-kind", multiple=True, metavar="KIND", help="Also apply objects of this namespaced kind."),
        option(
            "--manage",
            multiple=True,
            type=SwitchableKind(),
            help="Manage this kind, such as RayJob or Ingress, as `kinds:` in raysync.yaml does.",
        ),
        option(
            "--cluster", multiple=True, metavar="NAME", help="Only this cluster or workload, as NAME or NAMESPACE/NAME."
        ),
        address="source",
        chart_repositories="allow_chart_repo",
        include_kinds="include_kind",
        clusters="cluster",
    )


def _paths(ctx: click.Context, param: click.Parameter, incomplete: str) -> Any:
    return click.Path().shell_complete(ctx, param, incomplete)


namespace = option("-n", "--namespace", type=Name(), help="The working namespace, for manifests that name none.")
all_namespaces = flag("-A", "--all-namespaces", help="Look in every namespace.")
_state = option("--state-namespace", type=Name(), help="Where the Lease and records are.  [default: the working one]")
app = group(
    "app",
    AppOptions,
    namespace,
    option("--app", type=Name(), help="The name under which a source owns its clusters.  [default: default]"),
    _state,
    name="app",
)
any_app = group(
    "app", AppOptions, namespace, option("--app", type=Name(), help="Only this app's clusters."), _state, name="app"
)
connection = group(
    "connection",
    ConnectionOptions,
    option("--kubeconfig", default="", type=click.Path(), help="As in kubectl."),
    option("--context", default="", help="As in kubectl."),
    option("--concurrency", type=click.IntRange(1, 256), default=16, help="The most requests in flight."),
)
driver = option(
    "--driver",
    type=click.Choice(["auto", "direct", "kuberay"]),
    default="auto",
    help="Who creates a new cluster's pods: raysync, or the KubeRay operator.",
)
scope = group(
    "scope",
    ScopeOptions,
    driver,
    flag("--prune", help="Delete clusters that left the source. Needs --app."),
    flag("--allow-empty", help="Prune even if the source holds no cluster."),
    option("--max-prune", type=click.IntRange(0), default=3, help="Refuse to prune more clusters at once."),
    flag("--adopt", help="Take over what belongs to another app or to none."),
    flag("--create-namespace", help="Create namespaces that do not exist."),
)
consent = group(
    "consent",
    ConsentOptions,
    flag("--replace-head", help="Allow changes that need a new head, which ends running jobs."),
    flag("--interrupt", help="Remove workers, and prune clusters, even if work runs on them."),
)
yes = flag("-y", "--yes", help="Do not ask.")
lock_timeout = option("--lock-timeout", type=Duration(), default="30s", help="How long to wait for the Lease.")
timeout = option("--timeout", type=Duration(), default="30m", help="How long to wait for rolls, idle workers and pods.")
