"""Puts the control plane's programs into the user's cache, once."""

import importlib.util
import os
import platform
import shutil
from pathlib import Path

from raysync.problems import Failure
from raysync.text import one_line

KUBERNETES = "1.34"
PACKAGES = (f"kubernetes-server={KUBERNETES}", f"kubernetes-client={KUBERNETES}", "etcd")
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")


def cache_dir() -> Path:
    if chosen := os.environ.get("RAYSYNC_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "raysync"


def bin_dir() -> Path:
    return cache_dir() / "sandbox" / f"kubernetes-{KUBERNETES}" / "bin"


def is_installed() -> bool:
    return all((bin_dir() / program).is_file() for program in PROGRAMS)


def check_supported() -> None:
    system, machine = platform.system(), platform.machine()
    if (system, machine) != ("Linux", "x86_64"):
        raise Failure(
            f"the sandbox runs on Linux x86_64, and this is {system} {machine}",
            "Use kind instead: `kind create cluster`, then `raysync apply examples/clusters/hello.yaml`.",
        )
    if not all(importlib.util.find_spec(module) for module in ("cryptography", "rattler")):
        raise Failure(
            "the sandbox extra is not installed",
            "Run `pip install '.[sandbox]'` in a checkout, or `pip install 'raysync[sandbox] @ git+URL'`.",
        )


def ensure_installed() -> Path:
    """The directory that holds PROGRAMS."""
    check_supported()
    if not is_installed():
        try:
            install_programs(bin_dir().parent, PACKAGES, PROGRAMS)
        except OSError as error:
            raise Failure(
                f"cannot install the sandbox in {cache_dir()}: {error.strerror}",
                "Set RAYSYNC_CACHE_DIR to a writable directory with 1 GB free.",
            ) from error
    return bin_dir()


def install_programs(target: Path, packages: tuple[str, ...], programs: tuple[str, ...]) -> None:
    """Puts `programs` into bin/ under `target`, unless they are there."""
    import fcntl  # Windows has none, and must get as far as check_supported.

    target.parent.mkdir(parents=True, exist_ok=True)
    with (target.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if all((target / "bin" / program).is_file() for program in programs):
            return
        # The name is fixed, so that what a killed install left behind is removed by the next.
        staging = target.parent / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            prefix = _download(staging, packages)
            # The packages also bring a kubelet, kubeadm and more: half of their size.
            for program in (prefix / "bin").iterdir():
                if program.name not in programs:
                    program.unlink()
            shutil.rmtree(target, ignore_errors=True)
            prefix.rename(target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _download(staging: Path, packages: tuple[str, ...]) -> Path:
    import asyncio

    import rattler

    prefix = staging / "prefix"
    what = f"Kubernetes {KUBERNETES}" if packages == PACKAGES else ", ".join(packages)

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=staging / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=staging / "packages", execute_link_scripts=False, show_progress=False
        )

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no narrower base class.
        raise Failure(
            f"cannot install {what} from conda-forge: {one_line(str(error), 300)}",
            "The first run needs the network; check it and try again.",
        ) from error
    return prefix
