"""Writes an image archive with raysync and this machine's Python, Git and Helm, for tests where there is no Docker.

Usage: python scripts/image_from_here.py NAME:TAG ARCHIVE. The image to deploy is the Dockerfile's.
"""

import hashlib
import io
import json
import platform
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

PACKAGE = Path(__file__).parents[1] / "raysync"
LIBRARIES = Path("/opt/raysync")
PYTHON = Path(sys.executable).resolve()
# Not where this machine has it, which may be under /tmp: the pod mounts a volume there.
HELM = Path("/usr/local/bin/helm")
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def dependencies(name: str, extras: set[str]) -> Iterator[str]:
    for requirement in map(Requirement, distribution(name).requires or ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in {"", *extras}):
            yield requirement.name
            yield from dependencies(requirement.name, requirement.extras)


def python_libraries() -> dict[Path, Path]:
    """For each place in the image, the file that goes there."""
    files = {LIBRARIES / file.relative_to(PACKAGE.parent): file for file in PACKAGE.rglob("*")}
    for name in set(dependencies("raysync", set())):
        files |= {LIBRARIES / file: Path(file.locate()) for file in distribution(name).files if ".." not in file.parts}
    return files


def programs() -> list[Path]:
    helpers = Path(subprocess.check_output(["git", "--exec-path"], text=True).strip())
    found = [PYTHON, Path("/bin/sh"), helpers / "git", helpers / "git-remote-http"]
    return found + [on_path(name) for name in ("env", "git")]


def on_path(name: str) -> Path:
    return Path(shutil.which(name) or sys.exit(f"The image needs {name}, which is not on the PATH."))


def system_files() -> set[Path]:
    unneeded = {"test", "site-packages", "idlelib"}
    files = {each for each in STANDARD_LIBRARY.rglob("*") if not unneeded & {*each.relative_to(STANDARD_LIBRARY).parts}}
    binaries = [*programs(), *(file for file in (*files, *python_libraries().values()) if file.suffix == ".so")]
    linked = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=False).stdout
    shared = {Path(word) for line in linked.splitlines() if "(0x" in line for word in line.split() if word[0] == "/"}
    return files | shared | set(programs())


def write_layer(path: Path) -> None:
    files = {file: file for file in system_files()} | python_libraries() | {HELM: on_path("helm")}
    with tarfile.open(path, "w") as layer:
        for place, file in sorted(files.items()):
            if file.is_file():
                add(layer, str(place).lstrip("/"), file.read_bytes(), int(file.stat().st_mtime))


def add(archive: tarfile.TarFile, name: str, data: bytes, modified: int = 0) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.mtime = len(data), 0o755, modified
    archive.addfile(entry, io.BytesIO(data))


def main(name: str, target: str) -> None:
    search_path = ":".join(dict.fromkeys(str(program.parent) for program in (*programs(), HELM)))
    with tempfile.TemporaryDirectory() as folder, tarfile.open(target, "w") as archive:
        layer = Path(folder, "layer.tar")
        write_layer(layer)
        config = {
            "os": "linux",
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "config": {
                "Entrypoint": [str(PYTHON), "-m", "raysync"],
                "Env": [f"PATH={search_path}", f"PYTHONPATH={LIBRARIES}"],
                "User": "10001:10001",
                "WorkingDir": "/tmp",
            },
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.read_bytes()).hexdigest()}"]},
        }
        manifest = [{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [name]}]
        add(archive, "config.json", json.dumps(config).encode())
        add(archive, "manifest.json", json.dumps(manifest).encode())
        archive.add(layer, "layer.tar")


if __name__ == "__main__":
    main(*sys.argv[1:])
