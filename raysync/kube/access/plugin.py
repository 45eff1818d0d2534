"""Runs a kubeconfig's credential plugin, by the ExecCredential protocol."""

import base64
import os
import subprocess
from datetime import datetime

import msgspec

from raysync import json_codec
from raysync.document import Json
from raysync.kube.access.credentials import Credential, bearer
from raysync.kube.access.kubeconfig import Cluster, Exec
from raysync.kube.access.profile import BadSetting
from raysync.kube.access.renewal import Issued, LoginFailed
from raysync.kube.access.tls import client_certificate
from raysync.text import duration, one_line

# Long enough for a person to log in through a browser.
LIMIT_SECONDS = 300.0

_V1, _V1_BETA = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
_LOG_IN = "Log in to the cluster again."


class _Status(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Answer(msgspec.Struct, rename="camel"):
    api_version: str
    status: _Status


class Plugin:
    """What it says on standard error reaches the user as it is: that is where it asks for a login."""

    def __init__(self, settings: Exec, cluster: Cluster, authority: str) -> None:
        if not settings.command:
            raise BadSetting("its credential plugin has no command")
        if settings.api_version not in (_V1, _V1_BETA):
            raise BadSetting(f"its credential plugin's apiVersion is neither {_V1} nor {_V1_BETA}")
        self._mode = settings.interactive_mode
        if not self._mode and settings.api_version == _V1_BETA:
            self._mode = "IfAvailable"
        if self._mode not in ("Never", "IfAvailable", "Always"):
            raise BadSetting("its credential plugin needs an interactiveMode of Never, IfAvailable or Always")
        self._settings = settings
        self._cluster_info = _cluster_info(cluster, authority) if settings.provide_cluster_info else None
        self._process: subprocess.Popen[bytes] | None = None

    def issue(self) -> Issued:
        try:
            return self._understand(self._run())
        except BadSetting as error:
            raise self._failed(f"gave an unusable answer: {error}") from None

    def close(self) -> None:
        if process := self._process:
            process.kill()

    def _run(self) -> bytes:
        settings = self._settings
        is_interactive = self._mode != "Never" and os.isatty(0)
        if self._mode == "Always" and not is_interactive:
            raise self._failed("needs a terminal", "Run raysync in one, or use other credentials.")
        try:
            self._process = process = subprocess.Popen(
                [settings.command, *settings.args],
                env=self._environment(is_interactive),
                stdin=None if is_interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
        except (OSError, ValueError) as error:
            remedy = one_line(settings.install_hint, 500) or "Install it, or correct the kubeconfig."
            raise self._failed(f"cannot be started: {getattr(error, 'strerror', error)}", remedy) from None
        with process:
            try:
                output, _ = process.communicate(timeout=LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                raise self._failed(f"did not end within {duration(LIMIT_SECONDS)}") from None
            finally:
                process.kill()
        if process.returncode:
            raise self._failed(f"exited with status {process.returncode}")
        return output

    def _environment(self, is_interactive: bool) -> dict[str, str]:
        spec: Json = {"interactive": is_interactive}
        if self._cluster_info:
            spec["cluster"] = self._cluster_info
        question = {"kind": "ExecCredential", "apiVersion": self._settings.api_version, "spec": spec}
        own = {each.name: each.value for each in self._settings.env}
        return {**os.environ, **own, "KUBERNETES_EXEC_INFO": json_codec.encode(question).decode()}

    def _understand(self, output: bytes) -> Issued:
        try:
            # kubectl takes YAML as well as JSON.
            decode = msgspec.json.decode if output.lstrip().startswith(b"{") else msgspec.yaml.decode
            answer: _Answer = json_codec.convert(decode(output), _Answer)
        except (msgspec.MsgspecError, ValueError):  # The message may quote the token.
            raise BadSetting("it is no ExecCredential with a status") from None
        if answer.api_version != self._settings.api_version:
            raise BadSetting(f"its apiVersion is not {self._settings.api_version}, which the kubeconfig asks for")
        status = answer.status
        chain, key = status.client_certificate_data or "", status.client_key_data or ""
        if not (status.token or chain or key):
            raise BadSetting("it has neither a token nor a client certificate")
        credential = Credential(
            authorization=bearer(status.token) if status.token else "",
            certificate=client_certificate(chain, key) if chain or key else "",
        )
        expiry = status.expiration_timestamp
        # Year 1 is how Go writes a time that was never set.
        return Issued(credential, expiry.timestamp()) if expiry and expiry.year > 1 else Issued(credential)

    def _failed(self, what: str, remedy: str = _LOG_IN) -> LoginFailed:
        return LoginFailed(
            f"the kubeconfig's credential plugin failed: {one_line(self._settings.command)} {what}", remedy
        )


def _cluster_info(cluster: Cluster, authority: str) -> Json:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority.encode()).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": next((each.extension for each in cluster.extensions if each.name == _CLUSTER_EXTENSION), None),
    }
    return {key: value for key, value in info.items() if value}
