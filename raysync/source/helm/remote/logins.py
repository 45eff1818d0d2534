"""The user and password for each chart server, from the environment."""

import base64
import os
import re

from raysync.masking.known import remember_secret
from raysync.problems import Failure

VARIABLE = "RAYSYNC_CHART_LOGINS"
# The password may hold any character, so the last "@" ends it.
_LOGIN = re.compile(r"(?P<user>[^:]*):(?P<password>.+)@(?P<scheme>https?://)?(?P<host>[\w.:\[\]-]+)/?")


def authorizations() -> dict[str, str]:
    """The Authorization header for each origin. A login is for https, unless it says http:// itself."""
    found = {}
    for number, line in enumerate(os.environ.get(VARIABLE, "").splitlines(), 1):
        if not line.strip():
            continue
        if not (login := _LOGIN.fullmatch(line.strip())):
            cause = f"line {number} of ${VARIABLE} is not of the form USER:PASSWORD@HOST"
            raise Failure(cause, "Write one login on each line, with the host's port if it has one, and no path.")
        encoded = base64.b64encode(os.fsencode(f"{login['user']}:{login['password']}")).decode()
        remember_secret(login["password"])
        remember_secret(encoded)
        found[origin(login["scheme"] or "https://", login["host"])] = f"Basic {encoded}"
    return found


def origin(scheme: str, host: str) -> str:
    """One spelling of a scheme, host and port."""
    scheme = scheme.removesuffix("://")
    return f"{scheme}://{host.lower().removesuffix(':443' if scheme == 'https' else ':80')}"
