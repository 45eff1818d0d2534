"""Takes a chart from an OCI registry."""

import json
import re
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from raysync import limits
from raysync.masking.known import remember_secret
from raysync.source.helm.remote import logins
from raysync.source.helm.remote.address import Address
from raysync.source.helm.remote.download import Downloader, Refused, Unavailable, check_digest, origin_of

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
# The second is what Helm wrote before 3.7.
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_CHALLENGE_PARAMETER = re.compile(r'(\w+)="([^"]*)"')
_TOKEN = re.compile(r"[!-~]+")


def pull(downloader: Downloader, repository: Address, name: str, version: str) -> bytes:
    path = "/".join(repository.child(name).segments)
    base = f"https://{repository.host}/v2/{path}"
    # A tag cannot hold "+", so Helm writes "_".
    manifest_url = f"{base}/manifests/{version.replace('+', '_')}"
    token = None
    try:
        manifest = downloader.get(manifest_url, limits.MIB, _MANIFEST).data
    except Refused as refusal:
        if refusal.status != HTTPStatus.UNAUTHORIZED or not refusal.challenge.lower().startswith("bearer "):
            raise
        challenge = dict(_CHALLENGE_PARAMETER.findall(refusal.challenge))
        try:
            token = _token(downloader, challenge, path)
            manifest = downloader.get(manifest_url, limits.MIB, _MANIFEST, token).data
        except Refused as second:
            if second.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise
            raise Unavailable(second.cause, _how_to_log_in(downloader, challenge["realm"])) from None
    digest = _chart_digest(_mapping(manifest))
    archive = downloader.get(f"{base}/blobs/{digest}", limits.CHART_ARCHIVE_BYTES, token=token).data
    check_digest(archive, digest, "the manifest")
    return archive


def _token(downloader: Downloader, challenge: dict[str, str], path: str) -> str:
    """Even public charts need one."""
    realm = challenge.get("realm", "")
    query = urlencode({"service": challenge.get("service", ""), "scope": f"repository:{path}:pull"})
    answer = _mapping(downloader.get(f"{realm}{'&' if '?' in realm else '?'}{query}", limits.MIB).data)
    token = answer.get("token") or answer.get("access_token")
    if not isinstance(token, str) or not _TOKEN.fullmatch(token):
        raise Unavailable(f"{origin_of(realm)} gave no token for the registry")
    remember_secret(token)
    return token


def _how_to_log_in(downloader: Downloader, realm: str) -> str:
    origin = origin_of(realm)
    remedy = f"If it is private, put a valid USER:PASSWORD@{origin.removeprefix('https://')} in {logins.VARIABLE}"
    return f"{remedy}." if downloader.is_trusted(realm) else f"{remedy}, and add --allow-chart-repo {origin}"


def _chart_digest(manifest: dict[str, Any]) -> str:
    layers = manifest.get("layers")
    for layer in layers if isinstance(layers, list) else ():
        is_chart = isinstance(layer, dict) and layer.get("mediaType") in _CHART_LAYERS
        if is_chart and _DIGEST.fullmatch(digest := str(layer.get("digest"))):
            return digest
    raise Unavailable("what the registry has under that name is not a Helm chart", "Check the reference.")


def _mapping(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
