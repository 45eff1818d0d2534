"""A Git URL, taken apart from its credentials."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from raysync.masking import MASK, mask_text
from raysync.problems import Failure
from raysync.source.location import Location

PROTOCOLS = ("https", "http", "ssh", "file")
USERNAME_VARIABLE = "RAYSYNC_GIT_USERNAME"
PASSWORD_VARIABLE = "RAYSYNC_GIT_PASSWORD"

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_HOST = re.compile(r"(?:\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?::[0-9]+)?")


@dataclass(frozen=True, slots=True)
class Address:
    # Holds no password, so it may be given to git as an argument.
    url: str
    # scheme://host:port of an HTTP server, which alone is offered the credentials.
    origin: str = ""
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    def redact(self, text: str) -> str:
        # A user name that comes alone is often a token.
        secret = self.password or self.username
        return mask_text(text.replace(secret, MASK) if secret else text)


def address_of(location: Location) -> Address:
    url = location.source
    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower()
    if _CONTROL.search(url):
        raise _refused(location, "the URL has a control character", "Remove it.")
    has_unknown_scheme = separator and scheme not in PROTOCOLS
    names_a_remote_helper = not separator and re.match(r"[\w+.-]*::", url)
    if has_unknown_scheme or names_a_remote_helper:
        raise _refused(location, "this kind of URL is not supported", "Use https, ssh or file.")
    if separator and scheme in ("http", "https"):
        return _web_address(location, scheme, rest)
    host_and_path = rest if separator else url
    if re.match(r"[^/]*:.*@", host_and_path):
        raise _refused(location, "only an https URL can hold a password", "Remove it, and use an ssh key.")
    if host_and_path.startswith("-"):
        raise _refused(location, "a host name cannot start with a dash", "Correct the URL.")
    return Address(f"{scheme}://{rest}" if separator else url)


def _web_address(location: Location, scheme: str, rest: str) -> Address:
    authority, slash, path = rest.partition("/")
    user_info, _, host = authority.rpartition("@")
    # Guessing where the password ends could send a part of it to the wrong host.
    if "@" in path:
        remedy = "Write a / in a password as %2F, and an @ in a path as %40."
        raise _refused(location, "the URL has an @ after a /", remedy)
    if "?" in path or "#" in path:
        raise _refused(location, "a Git URL has no ? or # part", "Use --ref and --path instead.")
    if not _HOST.fullmatch(host):
        raise _refused(location, "the URL has no valid host and port", "Correct it.")
    username, _, password = map(unquote, user_info.partition(":"))
    # A value read from a file or a Secret often ends in a newline.
    username = username or os.environ.get(USERNAME_VARIABLE, "").rstrip("\r\n")
    password = password or os.environ.get(PASSWORD_VARIABLE, "").rstrip("\r\n")
    if _CONTROL.search(username + password):
        raise _refused(location, "the user name or password has a control character", "Remove it.")
    return Address(f"{scheme}://{host}{slash}{path}", f"{scheme}://{host}", username, password)


def _refused(location: Location, cause: str, remedy: str) -> Failure:
    return Failure(f"{location.display}: {cause}", remedy)
