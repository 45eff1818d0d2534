"""The environment of a git that talks to a server. Unlike arguments, it is hidden from the machine's other users."""

import math
import os
import shlex
from contextlib import suppress

from raysync import limits
from raysync.problems import Failure
from raysync.source.git.address import PASSWORD_VARIABLE, PROTOCOLS, USERNAME_VARIABLE, Address
from raysync.source.git.process import GitError, run

# Keeps git from taking settings from whichever repository raysync was started in.
NO_REPOSITORY = f"--git-dir={os.devnull}"
TIMEOUT_VARIABLE = "RAYSYNC_GIT_TIMEOUT"
_ASKPASS = "GIT_ASKPASS"

# printf is built into the shell, so the values become no process's arguments.
_HELPER = (
    '!f() { if [ "$1" = get ]; then '
    f'printf "username=%s\\npassword=%s\\n" "${USERNAME_VARIABLE}" "${PASSWORD_VARIABLE}"; '
    "fi; }; f"
)
# Servers that take a token as the password want this name, or accept any.
_TOKEN_USERNAME = "x-access-token"


def timeout() -> float:
    """How long a server may stay silent, in seconds."""
    text = os.environ.get(TIMEOUT_VARIABLE) or str(limits.GIT_SILENCE_SECONDS)
    with suppress(ValueError):
        if 0 < (seconds := float(text.removesuffix("s"))) < math.inf:
            return seconds
    raise Failure(f"{TIMEOUT_VARIABLE} is not a positive number of seconds", "Set it to a number such as 30.")


def has_askpass() -> bool:
    return bool(os.environ.get(_ASKPASS))


def environment(address: Address, silence: float, *, user_is_token: bool = True) -> dict[str, str]:
    """`user_is_token` says that a user name which comes alone is sent with an empty password."""
    env = {"GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS), "GIT_SSH_COMMAND": _ssh_command(silence)}
    settings = [
        ("core.hooksPath", os.devnull),
        ("core.logAllRefUpdates", "false"),
        # Every fetch makes one pack, and reports progress while it does.
        ("fetch.unpackLimit", "1"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        # Ends a git that is left behind when raysync is killed.
        ("http.lowSpeedLimit", "1"),
        ("http.lowSpeedTime", str(math.ceil(silence) + 1)),
    ]
    if address.password:
        # An empty value drops the user's helpers, which would store the password.
        settings.append(("credential.helper", ""))
    elif address.username:
        settings.append((f"credential.{address.origin}.username", address.username))
    if has_askpass() and not address.password:
        env[_ASKPASS] = os.environ[_ASKPASS]
    if address.password or (address.username and user_is_token):
        settings.append((f"credential.{address.origin}.helper", _HELPER))
        env |= {USERNAME_VARIABLE: address.username or _TOKEN_USERNAME, PASSWORD_VARIABLE: address.password}
    return env | _as_variables(settings)


def _as_variables(settings: list[tuple[str, str]]) -> dict[str, str]:
    given = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


def _ssh_command(silence: float) -> str:
    command = os.environ.get("GIT_SSH_COMMAND") or _configured_ssh() or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
    # Another program may not know OpenSSH's options. It still has no terminal, and a time limit.
    if os.path.basename(command.partition(" ")[0].strip("'\"")) != "ssh":
        return command
    return f"{command} -o BatchMode=yes -o ServerAliveInterval={math.ceil(silence)}"


def _configured_ssh() -> str | None:
    try:
        return os.fsdecode(run(NO_REPOSITORY, "config", "--get", "core.sshCommand")).strip()
    except GitError:
        return None
