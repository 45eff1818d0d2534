"""A pinned chart's archive, from the cache or from a repository that the command line allows."""

import re
from collections.abc import Sequence

from raysync.source.helm.entry import EXACT_VERSION
from raysync.source.helm.remote import cache
from raysync.source.helm.remote.address import Address, BadAddress

_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_GZIP = b"\x1f\x8b"


class NotFetched(Exception):
    """`is_lasting` if only another commit or command line can help, so that there is no use in trying again."""

    def __init__(self, cause: str, remedy: str, *, is_lasting: bool) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.is_lasting = cause, remedy, is_lasting


def fetch(repository: str, name: str, version: str, allowed: Sequence[str]) -> bytes:
    """For an OCI reference, `repository` is all but its last segment. Raises NotFetched."""
    prefixes = [Address.parse(each) for each in allowed]
    address = _checked(repository, name, version)
    # Before the cache is read, so that a run's outcome does not depend on what an earlier one was allowed.
    if not any(prefix.covers(address.child(name) if address.scheme == "oci" else address) for prefix in prefixes):
        cause = f"the chart {name} comes from {address}, which the command line does not allow"
        raise NotFetched(cause, f"If you trust it, add --allow-chart-repo {address}", is_lasting=True)
    key = f"{address} {name} {version}"
    if (archive := cache.read(key)) is None:
        archive = _download(address, name, version, prefixes)
        cache.write(key, archive)
    return archive


def _checked(repository: str, name: str, version: str) -> Address:
    try:
        address = Address.parse(repository)
    except BadAddress as error:
        raise NotFetched(f"the chart's repository {error}", "Correct the address.", is_lasting=True) from None
    if not _NAME.fullmatch(name):
        remedy = 'Use letters, digits, ".", "_" and "-", and give the version apart.'
        raise NotFetched("the chart's name is not valid", remedy, is_lasting=True)
    if not EXACT_VERSION.fullmatch(version):
        raise NotFetched(f"the chart {name} is not pinned", "Give one exact version, such as 1.2.3.", is_lasting=True)
    return address


def _download(address: Address, name: str, version: str, allowed: Sequence[Address]) -> bytes:
    from raysync.source.helm.remote import registry, repository
    from raysync.source.helm.remote.download import Downloader, Unavailable

    pull = registry.pull if address.scheme == "oci" else repository.pull
    try:
        archive = pull(Downloader(address, allowed), address, name, version)
        # A login page would otherwise stay in the cache.
        if not archive.startswith(_GZIP):
            raise Unavailable("what the server sent is no chart archive")
    except Unavailable as error:
        cause = f"cannot fetch the chart {name} {version} from {address}: {error.cause}"
        raise NotFetched(cause, error.remedy, is_lasting=False) from None
    return archive
