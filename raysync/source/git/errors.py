"""Turns what git printed into one line with a cause and a remedy."""

import re

from raysync.problems import Failure
from raysync.source.git.address import PASSWORD_VARIABLE, USERNAME_VARIABLE, Address
from raysync.source.git.environment import TIMEOUT_VARIABLE
from raysync.source.git.process import GitError, Stalled
from raysync.text import one_line

_REFUSED = "Authentication failed|returned error: 40[13]"
_SET_CREDENTIALS = f"Set {USERNAME_VARIABLE} and {PASSWORD_VARIABLE} to an account that may read it."
# What git prints, the cause and the remedy. Git's own words are added where the cause has room for them.
_SERVER_FAULTS = (
    ("could not read (Username|Password)", "the server wants credentials", _SET_CREDENTIALS),
    (_REFUSED, "the server refused access", _SET_CREDENTIALS),
    (r"Permission denied \(", "the server refused the ssh key", "Load a key into ssh-agent, or set GIT_SSH_COMMAND."),
    ("Host key verification failed", "the server's ssh host key is unknown or changed", "Check it in known_hosts."),
    ("certificate", "the server is not trusted ({})", "Name its certificate authority's file in GIT_SSL_CAINFO."),
    (
        "(?i)repository.* not found|does not appear to be a git repository",
        "there is no such repository",
        "Check the URL, and that you may read it.",
    ),
    (
        "unable to access|Could not resolve|connect to host|Connection (refused|reset|closed|timed out)",
        "cannot reach the server ({})",
        "Check the URL and the network.",
    ),
)
_DISK_FULL = re.compile("No space left|Out of diskspace|[Qq]uota exceeded|File too large")
_DISK_FAULT = re.compile(r"Read-only file system|Input/output error|: Permission denied$", re.MULTILINE)
_PREFIX = re.compile(r"^(?:(?:fatal|error|ssh): )+(?:unable to access '[^']*': )?")


def is_disk_full(error: Exception) -> bool:
    return bool(_DISK_FULL.search(str(error)))


def is_disk_fault(error: Exception) -> bool:
    return isinstance(error, OSError) or is_disk_full(error) or bool(_DISK_FAULT.search(str(error)))


def is_refusal(error: Exception) -> bool:
    return bool(re.search(_REFUSED, str(error)))


def is_server_fault(error: Exception) -> bool:
    """Whether starting again with an empty cache would be of no use."""
    return isinstance(error, Stalled) or _server_fault(error) is not None


def explain(error: GitError | OSError, place: str, address: Address) -> Failure:
    if isinstance(error, Stalled):
        remedy = f"Check the URL and the network, or raise {TIMEOUT_VARIABLE}."
        return Failure(f"{place}: the server is not answering ({error})", remedy)
    said = gist(address.redact(str(error)))
    if fault := _server_fault(error):
        cause, remedy = fault
        return Failure(f"{place}: {cause.format(said)}", remedy)
    if is_disk_fault(error):
        return Failure(f"{place}: cannot store the commit ({said})", "Free some space, or set RAYSYNC_CACHE_DIR.")
    return Failure(f"{place}: git failed ({said})", "Check that `git clone` works with this URL.")


def _server_fault(error: Exception) -> tuple[str, str] | None:
    # A repository's own name, such as "certificates", says nothing about the fault.
    text = re.sub(r"\S+://\S+", "", str(error))
    return next(((cause, remedy) for sign, cause, remedy in _SERVER_FAULTS if re.search(sign, text)), None)


def gist(text: str) -> str:
    """The first complaint, as the later ones only follow from it."""
    # Git ends every ssh failure with this advice. The reason comes before it.
    text = text.partition("fatal: Could not read from remote repository")[0]
    lines = [line for line in text.splitlines() if line.strip()] or ["it gave no reason"]
    line = next((line for line in lines if _PREFIX.match(line)), lines[-1])
    return one_line(_PREFIX.sub("", line), 200).rstrip(".")
