"""The real promtool for tests. conda-forge's Prometheus has none, so it is unpacked from Debian's or Ubuntu's package.

Nothing is installed on the system, and root is not needed. RAYSYNC_PROMTOOL, or one on the PATH, is used instead.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from raysync.sandbox.install import cache_dir

# Found on import, before a test changes $HOME.
_PROGRAM = cache_dir() / "sandbox" / "promtool" / "promtool"


def installed_promtool():
    if chosen := os.environ.get("RAYSYNC_PROMTOOL") or shutil.which("promtool"):
        return Path(chosen)
    if not _PROGRAM.is_file():
        assert shutil.which("apt-get"), "Put promtool on the PATH, or name it in RAYSYNC_PROMTOOL."
        _PROGRAM.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_PROGRAM.parent) as folder:
            _unpacked(Path(folder)).replace(_PROGRAM)
    return _PROGRAM


def _unpacked(folder):
    def run(*words):
        return subprocess.run(words, cwd=folder, capture_output=True, text=True)

    # Lists of its own, since the system's may be missing or stale.
    (folder / "lists/partial").mkdir(parents=True)
    apt = ("apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}")
    said = run(*apt, "update").stderr
    # Later releases have it in a package of its own.
    for package in ("promtool", "prometheus"):
        said += run(*apt, "download", package).stderr
        for archive in folder.glob("*.deb"):
            said += run("dpkg-deb", "--extract", archive, "root").stderr
        if (program := folder / "root/usr/bin/promtool").is_file():
            return program
    raise AssertionError(f"apt has no promtool. Put it on the PATH, or name it in RAYSYNC_PROMTOOL.\n{said}")
