"""The real Helm for tests, from conda-forge as the sandbox's programs are. RAYSYNC_HELM names another to use."""

import os
from pathlib import Path

from raysync.sandbox.install import cache_dir, install_programs

# Found on import, before a test changes $HOME.
_FOLDER = cache_dir() / "sandbox" / "helm-4"


def installed_helm():
    if chosen := os.environ.get("RAYSYNC_HELM"):
        return Path(chosen)
    install_programs(_FOLDER, ("kubernetes-helm=4",), ("helm",))
    return _FOLDER / "bin" / "helm"
