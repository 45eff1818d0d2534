"""From a command's options to the source, the connection and the planning options that they name."""

from typing import TYPE_CHECKING

import click

from raysync.document import Json, Revision
from raysync.plan.options import Options
from raysync.problems import Failure, errors_in
from raysync.source import Location, read_source
from raysync.spec import load
from raysync.spec.model import Desired
from raysync.state.labels import Owner

if TYPE_CHECKING:
    from raysync.engine.listing import Lister
    from raysync.kube.client import Client

_FLAGS = ("replace_head", "interrupt", "prune", "allow_empty", "max_prune", "adopt", "create_namespace", "driver")


def location(given: Json) -> Location:
    if given["source"] is None and not given["values"]:
        raise click.UsageError("Give a SOURCE, or --values FILE.")
    if given["release"] and not given["values"]:
        raise click.UsageError("--release needs --values.")
    source = "." if given["source"] is None else given["source"]
    return Location(source, given["ref"], given["path"], given["values"], given["release"])


def reads_stdin(given: Json) -> bool:
    return "-" in (given["source"], *given["values"])


def read(given: Json, namespace: str) -> tuple[Desired, Revision]:
    source = read_source(location(given))
    return load(source, namespace, given["include_kind"]), source.revision


def valid(desired: Desired) -> Desired:
    if errors_in(desired.problems):
        raise Failure(desired.problems)
    return desired


def connect(given: Json) -> "Client":
    from raysync.kube.client import Client

    return Client.connect(given["kubeconfig"], given["context"], given["concurrency"])


def lister(given: Json) -> "Lister":
    from raysync.engine.listing import Lister

    options(given, "default")  # A usage error comes before any other.
    location(given)
    try:
        client = connect(given)
    except Failure:
        # The user can mend a manifest without a cluster.
        valid(read(given, given["namespace"] or "default")[0])
        raise
    return Lister(client, options(given, client.namespace))


def options(given: Json, default_namespace: str) -> Options:
    if given.get("prune") and not given["app"]:
        raise click.UsageError("--prune needs --app, so that two sources never delete each other's clusters.")
    namespace = given["namespace"] or default_namespace
    owner = Owner(given["app"] or "default", given["state_namespace"] or namespace)
    flags = {name: given[name] for name in _FLAGS if name in given}
    return Options(owner, namespace, clusters=given.get("cluster", ()), **flags)
