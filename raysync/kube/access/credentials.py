"""What a request proves its user with, and the credentials that a kubeconfig holds or names the files of."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from raysync.kube.access.kubeconfig import User
from raysync.kube.access.profile import BadSetting, header_value
from raysync.kube.access.tls import client_certificate, read_pem


@dataclass(frozen=True, slots=True, repr=False)
class Credential:
    # The value of the Authorization header, if there is one.
    authorization: str = ""
    # A client certificate and its key in PEM, if there is one.
    certificate: str = ""


class Credentials:
    """Gives each request its credential. This one never changes, and subclasses follow one that does."""

    def __init__(self, credential: Credential) -> None:
        self._credential = credential

    def current(self, patience: float) -> Credential:
        """If it has expired, waits up to `patience` seconds for the next. After that the old one is worth a try."""
        return self._credential

    def refused(self, credential: Credential, patience: float) -> bool:
        """Takes note of a 401, and says whether there is now another credential to try. May raise LoginFailed."""
        return self.current(patience) != credential

    def close(self) -> None:
        """Ends whatever is being done to get the next credential."""


class StoredCredentials(Credentials):
    """Files are read for each request, since tokens and certificates rotate on disk."""

    def __init__(self, user: User) -> None:
        if (user.token or user.token_file) and (user.username or user.password):
            raise BadSetting("its user has both a token and a username or password")
        self._user = user
        self._pair, self._certificate = ("", ""), ""
        self._read_certificate()
        try:
            self._authorization = self._read_token() if user.token_file else _written_authorization(user)
        except BadSetting:
            if not user.token:
                raise
            self._authorization = bearer(user.token)

    def current(self, patience: float) -> Credential:
        # A file may be missing, empty or half of a pair while it is rewritten. The last is then the best there is.
        if self._user.token_file:
            with suppress(BadSetting):
                self._authorization = self._read_token()
        if self._user.client_certificate:
            with suppress(BadSetting):
                self._read_certificate()
        return Credential(self._authorization, self._certificate)

    def _read_token(self) -> str:
        path = self._user.token_file
        try:
            token = Path(path).read_text(errors="replace").strip()
        except OSError as error:
            raise BadSetting(f"cannot read its tokenFile {path}: {error.strerror}") from None
        if not token:
            raise BadSetting(f"its tokenFile {path} is empty")
        return bearer(token)

    def _read_certificate(self) -> None:
        user = self._user
        if not (user.client_certificate or user.client_certificate_data):
            return
        if not (user.client_key or user.client_key_data):
            raise BadSetting("its user has a client certificate, but no client-key")
        chain = read_pem("client-certificate", user.client_certificate, user.client_certificate_data)
        key = read_pem("client-key", user.client_key, user.client_key_data)
        if not self._certificate or (chain, key) != self._pair:
            self._certificate = client_certificate(chain, key)
            self._pair = (chain, key)


def bearer(token: str) -> str:
    return f"Bearer {header_value(token, 'the token')}"


def _written_authorization(user: User) -> str:
    if user.token:
        return bearer(user.token)
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return ""
