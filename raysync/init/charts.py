"""What a chart in the repository holds, judged by the text of its templates. Nothing is rendered."""

import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator

from msgspec import Struct

from raysync import limits
from raysync.source.files.tree import CHART_FILE
from raysync.source.gitops.layers import values_in
from raysync.source.gitops.model import Repository, list_of, text_of
from raysync.source.helm.defaults import CHART
from raysync.spec.canonical_form import KIND
from raysync.spec.kinds import SWITCHABLE

RAY_KINDS = (KIND, *SWITCHABLE)

_DOCUMENT_START = re.compile(r"^---", re.MULTILINE)
_KIND = re.compile(r"""^kind: *["']?(\w+)""", re.MULTILINE)
_API_VERSION = re.compile(r"""^apiVersion: *["']?([\w./-]+)""", re.MULTILINE)
_HOOK = re.compile(r"""helm\.sh/hook["']?:""")
# The group of an object whose apiVersion is computed. It only has to differ from the core group.
_UNKNOWN_VERSION = "unknown/v1"


class Chart(Struct, frozen=True):
    folder: str
    name: str
    # The apiVersion and kind of what it makes. A subchart counts only if it holds Ray.
    types: frozenset[tuple[str, str]]
    holds_ray: bool
    # Dependencies that are neither under charts/ nor in a folder of the repository.
    missing: tuple[str, ...]
    # The folders that its dependencies name with file://.
    borrowed: tuple[str, ...]


def read_chart(folder: str, repository: Repository, users: tuple[str, ...] = ()) -> Chart:
    """`users` are the folders of the charts through which this one was reached."""
    about = values_in(repository.read(posixpath.join(folder, CHART_FILE)))
    prefix = "" if folder == "." else f"{folder}/"
    names = [path.removeprefix(prefix) for path in repository.paths if path.startswith(prefix)]
    own = _types_in(_templates(names, prefix, repository))
    vendored = _vendored(names, prefix, repository, (*users, folder))
    dependencies = list_of(about, "dependencies")
    urls = (text_of(each, "repository") for each in dependencies)
    borrowed = [posixpath.normpath(prefix + url.removeprefix("file://")) for url in urls if url.startswith("file://")]
    needs_ray_cluster = False
    for path in borrowed:
        if path not in (*users, folder) and repository.read(posixpath.join(path, CHART_FILE)) is not None:
            neighbour = read_chart(path, repository, (*users, folder))
            vendored.setdefault(neighbour.name, neighbour.types)
            if CHART in neighbour.missing:
                needs_ray_cluster = True
    missing = [name for each in dependencies if (name := text_of(each, "name")) not in vendored]
    types = own.union(*filter(_has_ray, vendored.values()))
    holds_ray = (_has_ray(types) or needs_ray_cluster or CHART in missing) and text_of(about, "type") != "library"
    name = text_of(about, "name") or posixpath.basename(folder)
    return Chart(folder, name, types, holds_ray, tuple(missing), tuple(borrowed))


def _templates(names: list[str], prefix: str, repository: Repository) -> Iterator[bytes]:
    return (repository.read(prefix + name) or b"" for name in names if name.startswith("templates/"))


def _vendored(
    names: list[str], prefix: str, repository: Repository, users: tuple[str, ...]
) -> dict[str, frozenset[tuple[str, str]]]:
    found = {}
    for name in names:
        if re.fullmatch(rf"charts/[^/]+/{CHART_FILE}", name):
            subchart = read_chart(posixpath.dirname(prefix + name), repository, users)
            found[subchart.name] = subchart.types
        elif packed := re.fullmatch(r"charts/([^/]+?)(?:-v?\d+\.\d[^/]*)?\.tgz", name):
            found[packed[1]] = _types_in(_packed_templates(repository.read(prefix + name) or b""))
    return found


def _packed_templates(data: bytes) -> Iterator[bytes]:
    """A damaged archive is Helm's to report."""
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:gz") as archive:
            for member in archive:
                if member.offset_data + member.size > limits.SOURCE_BYTES:
                    return
                if member.isfile() and "/templates/" in member.name and (file := archive.extractfile(member)):
                    yield file.read(limits.FILE_BYTES)
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        return


def _types_in(templates: Iterator[bytes]) -> frozenset[tuple[str, str]]:
    types = set()
    for template in templates:
        for text in _DOCUMENT_START.split(template.decode(errors="replace")):
            if not _HOOK.search(text):
                version = _API_VERSION.search(text)
                types |= {(version[1] if version else _UNKNOWN_VERSION, kind) for kind in _KIND.findall(text)}
    return frozenset(types)


def _has_ray(types: frozenset[tuple[str, str]]) -> bool:
    return any(kind in RAY_KINDS for _, kind in types)
