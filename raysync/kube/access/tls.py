"""Whom to trust, and which client certificate to show."""

import base64
import ssl
import tempfile
from pathlib import Path

from raysync.kube.access.kubeconfig import Cluster
from raysync.kube.access.profile import BadSetting


def read_pem(field: str, path: str, data: str) -> str:
    """What a kubeconfig gives as `field` or as `field`-data. Empty if it has neither."""
    if path and data:
        raise BadSetting(f"it has both {field} and {field}-data")
    try:
        content = Path(path).read_bytes() if path else base64.b64decode(data)
    except OSError as error:
        raise BadSetting(f"cannot read its {field} {path}: {error.strerror}") from None
    except ValueError:
        raise BadSetting(f"its {field}-data is not base64") from None
    # OpenSSL takes only ASCII, and anything else is a comment.
    return content.decode("ascii", "ignore")


def read_authority(cluster: Cluster) -> str:
    authority = read_pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    if authority and cluster.insecure_skip_tls_verify:
        raise BadSetting("it has both a certificate authority and insecure-skip-tls-verify")
    return authority


def tls_context(authority: str, verify: bool, certificate: str) -> ssl.SSLContext:
    """With no `authority` it trusts the system's."""
    # Not a default context. From Python 3.13 those refuse an authority without key identifiers, which kubectl accepts.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in Go: the authority need not be a root, and only alternative names count.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    tls.hostname_checks_common_name = False
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority:
        try:
            tls.load_verify_locations(cadata=authority)
        except (ssl.SSLError, ValueError):
            raise BadSetting("its certificate authority is not a certificate in PEM") from None
    else:
        tls.load_default_certs()
        tls.load_verify_locations(system_authorities())
    if certificate:
        _show(tls, certificate)
    return tls


def system_authorities() -> str:
    """The path of a bundle. Python does not find the system's on every machine, as on macOS."""
    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()


def client_certificate(chain: str, key: str) -> str:
    """Both as one text, once they are known to go together."""
    both = f"{chain}\n{key}"
    _show(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), both)
    return both


def _show(tls: ssl.SSLContext, certificate: str) -> None:
    try:
        # Python reads a key only from a file. This one is private, and gone at once.
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(certificate)
            file.flush()
            tls.load_cert_chain(file.name, password="")
    except (ssl.SSLError, ValueError):
        raise BadSetting("the client certificate and key are not PEM, or do not belong together") from None
    except OSError as error:
        raise BadSetting(f"the client certificate needs a temporary file: {error.strerror}") from None
