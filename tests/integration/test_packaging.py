"""Installs raysync as a user does, away from the checkout, and runs the demo."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from raysync.sandbox.install import ensure_installed

ROOT = Path(__file__).parents[2]
PUBLISHED = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "raysync", "examples")

# A first run downloads every dependency.
pytestmark = pytest.mark.timeout(900)


def run(*argv, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"{argv} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


@pytest.fixture
def project(git_repo):
    """The working tree as it stands, committed to a repository of its own."""
    for name in PUBLISHED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, git_repo.path / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, git_repo.path)
    git_repo.commit({})
    return git_repo


def built_wheel(project):
    # With no flags the wheel is built from the source distribution, so that is tested too.
    run(sys.executable, "-m", "build", cwd=project.path)
    (wheel,) = project.path.glob("dist/*.whl")
    return f"{wheel}[sandbox]"


def git_url(project):
    # Older pips take a URL without a host for a path.
    return f"raysync[sandbox] @ git+{project.url.replace('file://', 'file://localhost')}"


def templates_and_static_files(package):
    folders = (package / "report/html" / name for name in ("templates", "static"))
    return {file.relative_to(package) for folder in folders for file in folder.iterdir()}


@pytest.mark.parametrize("requirement", [built_wheel, git_url])
def test_the_demo_works_when_installed_from(requirement, project, tmp_path):
    # The demo finds the control plane in the cache that the other tests share.
    ensure_installed()
    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent, cwd=tmp_path)
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    run(*pip, "install", "--quiet", "--no-compile", requirement(project), cwd=tmp_path)
    shutil.rmtree(project.path)

    where = run(programs / "python", "-c", "import raysync; print(raysync.__file__)", cwd=tmp_path)
    assert Path(where.strip()).resolve().is_relative_to(tmp_path.resolve())
    assert (
        templates_and_static_files(Path(where.strip()).parent) == templates_and_static_files(ROOT / "raysync") != set()
    )
    shown = run(programs / "raysync", "demo", cwd=tmp_path)
    assert "hello" in shown
    assert "Give the GPU workers more memory" in shown
    assert "32Gi -> 48Gi" in shown
