"""The parts that requests share. `--help` imports this file, so its own imports wait until they are needed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raysync.document import Revision
    from raysync.kube.client import Client
    from raysync.source import Location
    from raysync.spec.model import Desired
    from raysync.state.labels import Owner


class InvalidRequest(Exception):
    """The options do not go together. Nothing has been read or written."""


@dataclass(frozen=True, slots=True)
class ConnectionOptions:
    """Which Kubernetes to talk to."""

    kubeconfig: str = ""
    context: str = ""
    concurrency: int = 16

    def connect(self) -> "Client":
        from raysync.kube.client import Client

        return Client.connect(self.kubeconfig, self.context, self.concurrency)


@dataclass(frozen=True, slots=True)
class AppOptions:
    """Which app, and in which namespaces. None means that the user named none."""

    name: str | None = None
    namespace: str | None = None
    state_namespace: str | None = None

    def working_namespace(self, default: str = "default") -> str:
        return self.namespace or default

    def owner(self, default_namespace: str = "default") -> "Owner":
        from raysync.state.labels import Owner

        return Owner(self.name or "default", self.state_namespace or self.working_namespace(default_namespace))


# No repr, since a Git URL may hold a password.
@dataclass(frozen=True, slots=True, repr=False)
class SourceOptions:
    """Where the manifests are, and which of them count."""

    # A directory, a file, a Git URL, or "-" for standard input.
    address: str | None = None
    ref: str = ""
    path: str = ""
    values: tuple[str, ...] = ()
    release: str = ""
    include_kinds: tuple[str, ...] = ()
    # `name` or `namespace/name`. Empty for all.
    clusters: tuple[str, ...] = ()
    # Kinds of workload to switch on, besides those that the source does.
    manage: tuple[str, ...] = ()
    # The prefixes of the repositories from which charts may be fetched.
    chart_repositories: tuple[str, ...] = ()

    @property
    def reads_stdin(self) -> bool:
        return "-" in (self.address, *self.values)

    def check(self) -> None:
        if self.address is None and not self.values:
            raise InvalidRequest("Give a SOURCE, or --values FILE.")
        if self.release and not self.values:
            raise InvalidRequest("--release needs --values.")

    def location(self) -> "Location":
        from raysync.source import Location

        self.check()
        address = "." if self.address is None else self.address
        return Location(address, self.ref, self.path, self.values, self.release, self.chart_repositories)

    def read(self, namespace: str) -> "tuple[Desired, Revision]":
        """`namespace` is for manifests that name none."""
        from raysync.source import read_source
        from raysync.spec import load

        source = read_source(self.location(), namespace)
        return load(source, namespace, self.include_kinds, self.manage), source.revision


@dataclass(frozen=True, slots=True)
class ScopeOptions:
    """Who creates the pods, and what a run may do besides creating and changing the source's clusters."""

    driver: str = "auto"
    prune: bool = False
    allow_empty: bool = False
    max_prune: int = 3
    adopt: bool = False
    create_namespace: bool = False


@dataclass(frozen=True, slots=True)
class ConsentOptions:
    """Which running work a run may end."""

    replace_head: bool = False
    interrupt: bool = False


@dataclass(frozen=True, slots=True)
class UiOptions:
    """How sync serves the web view."""

    listen: str = "127.0.0.1:8270"
    allowed_hosts: tuple[str, ...] = ()
    log_format: str = "text"
