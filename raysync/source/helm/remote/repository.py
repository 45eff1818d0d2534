"""Takes a chart from a chart repository, by way of its index.yaml."""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from raysync import limits
from raysync.source.helm.remote.address import Address
from raysync.source.helm.remote.download import Downloader, Unavailable, check_digest, joined, origin_of, shown
from raysync.spec.findings import nearest
from raysync.text import one_line, some

_Path = tuple[str | int, ...]


@dataclass(slots=True)
class _Entry:
    version: str = ""
    url: str = ""
    digest: str = ""


def pull(downloader: Downloader, repository: Address, name: str, version: str) -> bytes:
    entry = _entry(downloader.get(f"{repository}/index.yaml", limits.CHART_INDEX_BYTES).data, name, version)
    if entry.url.startswith("oci://"):
        reference = shown(entry.url.removesuffix(f":{entry.version}"))
        raise Unavailable("its index points to an OCI registry", f"Name that instead, as chart: {reference}")
    url = joined(f"{repository}/", entry.url)
    # With a digest, the allowed index decides what is taken, and the other host only stores it.
    if not entry.digest and not downloader.is_trusted(url):
        cause = f"its index points to {shown(url)}, on another host, and gives no digest to check that by"
        raise Unavailable(cause, f"If you trust that host, add --allow-chart-repo {origin_of(url)}")
    archive = downloader.get(url, limits.CHART_ARCHIVE_BYTES).data
    if entry.digest:
        check_digest(archive, entry.digest, "the index")
    return archive


def _entry(index: bytes, name: str, version: str) -> _Entry:
    names: set[str] = set()
    entries: dict[int, _Entry] = {}
    try:
        for path, text in _scalars(index):
            match path:
                case ("entries", str(chart), int(position), *field) if chart == name:
                    entry = entries.setdefault(position, _Entry())
                    if field == ["version"]:
                        entry.version = text
                    elif field == ["digest"]:
                        entry.digest = text
                    elif field == ["urls", 0]:
                        entry.url = text
                case ("entries", str(chart), 0, "version"):
                    names.add(chart)
    except yaml.YAMLError:
        raise Unavailable("its index.yaml is not YAML", "Check that this is a chart repository.") from None
    if not entries:
        guess = nearest(name, sorted(names))
        remedy = f'Did you mean "{one_line(guess)}"?' if guess else "Check the repository and the chart's name."
        raise Unavailable("the repository has no chart of that name", remedy)
    usable = [each for each in entries.values() if each.url]
    for entry in usable:
        if entry.version.removeprefix("v") == version.removeprefix("v"):
            return entry
    versions = some([one_line(each.version, 40) for each in usable], 5)
    raise Unavailable("the repository does not have that version", f"It has {versions or 'none'}.")


def _scalars(data: bytes) -> Iterator[tuple[_Path, str]]:
    """Each value as it is written, with its path. An index can have tens of megabytes, so it is never held parsed."""
    # For each open collection: the position in a list, or a mapping's key, which is None until it has been read.
    path: list[str | int | None] = []
    for event in yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            if len(path) >= limits.NESTING:
                raise yaml.YAMLError
            path.append(0 if isinstance(event, yaml.SequenceStartEvent) else None)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            path.pop()
        if not path:
            continue
        text = event.value if isinstance(event, yaml.ScalarEvent) else ""
        if (step := path[-1]) is None:
            path[-1] = text
            continue
        if text:
            yield tuple("" if each is None else each for each in path), text
        path[-1] = step + 1 if isinstance(step, int) else None
