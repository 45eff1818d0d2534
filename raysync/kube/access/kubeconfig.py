"""Reads kubeconfig files and merges them. The first file to define a name wins, with its whole entry."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from raysync import json_codec
from raysync.problems import Failure, Problem
from raysync.text import one_line

_MEND = "Correct the file, or choose another with --kubeconfig."


class Variable(msgspec.Struct, frozen=True):
    name: str = ""
    value: str = ""


class Exec(msgspec.Struct, frozen=True, rename="camel"):
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(msgspec.Struct, frozen=True):
    name: str = ""
    config: dict[str, str] = {}


class Extension(msgspec.Struct, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(msgspec.Struct, frozen=True, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class User(msgspec.Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(msgspec.Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(msgspec.Struct, frozen=True):
    """An item of any of the three lists."""

    name: str = ""
    cluster: Cluster = Cluster()
    user: User = User()
    context: Context = Context()


class _File(msgspec.Struct, frozen=True, rename="kebab"):
    kind: str = ""
    api_version: str = msgspec.field(default="", name="apiVersion")
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()


@dataclass(slots=True, repr=False)
class Kubeconfig:
    """Every path in it is absolute."""

    # As the user gave them, and whether or not they exist.
    paths: str
    exists: bool = False
    current_context: str = ""
    clusters: dict[str, Cluster] = field(default_factory=dict)
    users: dict[str, User] = field(default_factory=dict)
    contexts: dict[str, Context] = field(default_factory=dict)


def load_kubeconfig(explicit: str) -> Kubeconfig:
    """`explicit` is --kubeconfig, which names one file. $KUBECONFIG lists several, and any of them may be missing."""
    listed = os.environ.get("KUBECONFIG")
    if explicit:
        # A shell leaves the tilde of --kubeconfig=~/file. kubectl fails on that, so it reaches no other cluster.
        paths = [os.path.expanduser(explicit)]
    elif listed:
        paths = listed.split(os.pathsep)
    else:
        paths = [os.path.expanduser("~/.kube/config")]
    merged = Kubeconfig(os.pathsep.join(paths))
    for path in dict.fromkeys(filter(None, paths)):
        if file := _read(path):
            _merge(merged, file, os.path.abspath(os.path.dirname(path)))
    return merged


def _merge(merged: Kubeconfig, file: _File, folder: str) -> None:
    merged.exists = True
    merged.current_context = merged.current_context or file.current_context
    for entry in file.clusters:
        authority = _from(folder, entry.cluster.certificate_authority)
        merged.clusters.setdefault(entry.name, replace(entry.cluster, certificate_authority=authority))
    for entry in file.users:
        merged.users.setdefault(entry.name, _with_absolute_paths(entry.user, folder))
    for entry in file.contexts:
        merged.contexts.setdefault(entry.name, entry.context)


def _with_absolute_paths(user: User, folder: str) -> User:
    plugin = user.exec
    # A bare command is looked for on the PATH.
    if plugin and os.sep in plugin.command:
        plugin = replace(plugin, command=_from(folder, plugin.command))
    return replace(
        user,
        token_file=_from(folder, user.token_file),
        client_certificate=_from(folder, user.client_certificate),
        client_key=_from(folder, user.client_key),
        exec=plugin,
    )


def _from(folder: str, path: str) -> str:
    if not path or os.path.isabs(path):
        return path
    return os.path.normpath(os.path.join(folder, path))


def _read(path: str) -> _File | None:
    """None if there is no such file. An empty one defines nothing."""

    def unusable(cause: str, line: int = 0) -> Failure:
        return Failure([Problem(cause, _MEND, one_line(path), line)])

    try:
        document = next(yaml.load_all(Path(path).read_bytes(), _Loader), None)
        file: _File = json_codec.convert({} if document is None else _without_nulls(document), _File)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise unusable(f"cannot read the kubeconfig: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise unusable(f"cannot use the kubeconfig: {error}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # Its message quotes the file's credentials.
        mark = getattr(error, "problem_mark", None)
        raise unusable("the kubeconfig is not valid YAML", mark.line + 1 if mark else 0) from None
    if file.kind not in ("", "Config") or file.api_version not in ("", "v1"):
        raise unusable("this is no kubeconfig, which has kind Config and apiVersion v1")
    for kind, entries in (("clusters", file.clusters), ("users", file.users), ("contexts", file.contexts)):
        names = [entry.name for entry in entries]
        if len(set(names)) < len(names):
            raise unusable(f'the kubeconfig has two {kind} named "{one_line(max(names, key=names.count))}"')
    return file


def _without_nulls(value: Any) -> Any:
    """To kubectl a null is a field that was left out, and it writes `users: null` itself."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves a name such as 2026-01-31 as text."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
