"""Runs kustomize on a private copy of one kustomization's files."""

import os
import shutil
import subprocess
from functools import partial
from itertools import islice
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.problems import Failure, Problem
from raysync.source.budget import Budget
from raysync.source.derived import Derived, Origin
from raysync.source.kustomize.complaint import gist
from raysync.source.kustomize.renaming import Named, stale_names
from raysync.source.programs import run_bounded, scratch_folder, write_files
from raysync.source.yaml.parsing import parse
from raysync.spec.findings import quoted, shown_path
from raysync.values import replace

_COMMANDS = {"kustomize": "build", "kubectl": "kustomize"}
# Nothing else is passed on: older versions of kustomize copy variables into ConfigMaps.
_INHERITED = ("PATH", "HOME")
_SETTINGS = {"GIT_ALLOW_PROTOCOL": "none", "KUBECONFIG": os.devnull, "KUBERC": "off"}


class Kustomization(Struct, frozen=True):
    file: str
    # This and the keys below are paths in the Tree, none of which leads out of it.
    folder: str
    contents: dict[str, bytes]
    links: dict[str, str]
    # The objects in those files, before any is renamed.
    declared: frozenset[Named]
    takes_values: ClassVar[bool] = False

    def build(self, budget: Budget) -> tuple[list[Document], list[Problem]]:
        """Raises Failure for what is no fault of the files, so that a follower tries again."""
        command = self._command()
        with scratch_folder(command[0], self.file) as scratch:
            output, complaint = self._run(command, scratch)
        if complaint:
            remedy = f"For the whole message, run `{Path(command[0]).name} {command[1]}` on its folder."
            return [], [Problem(f"kustomize failed: {complaint}", remedy, self.file)]
        documents, problems = parse(output, self.file, budget)
        # Lines of the output are in no file.
        documents = [Derived(each.body, self.file, origin_of=partial(_origin, each)) for each in documents]
        problems = [replace(each, line=0, cause=f"in what kustomize builds, {each.cause}") for each in problems]
        return documents, [*problems, *islice(stale_names(documents, self.declared), limits.SHOWN_PROBLEMS)]

    def _command(self) -> list[str]:
        for program, verb in _COMMANDS.items():
            if path := shutil.which(program):
                return [path, verb]
        cause = "building this needs kustomize or kubectl, and neither is on the PATH"
        raise Failure([Problem(cause, "Install one, or leave the folder out with .raysyncignore.", self.file)])

    def _run(self, command: list[str], scratch: Path) -> tuple[bytes, str | None]:
        """The output, and what kustomize complained of if it failed."""
        copy = scratch / "source"
        self._copy_to(copy)
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _SETTINGS
        folder = str(copy / self.folder.lstrip("/"))
        try:
            outcome = run_bounded([*command, folder], env, limits.KUSTOMIZE_SECONDS, limits.KUSTOMIZE_BYTES)
        except subprocess.TimeoutExpired:
            cause = f"kustomize did not finish in {limits.KUSTOMIZE_SECONDS:g} s"
            raise Failure([Problem(cause, "Split the kustomization, or pipe its output in.", self.file)]) from None
        # The parser refuses output that is too large.
        if not outcome.status or outcome.is_cut_short:
            return outcome.output, None
        text = outcome.errors.replace(str(copy) + ("" if self.folder.startswith("/") else "/"), "")
        return b"", gist(text) or f"exit status {outcome.status}"

    def _copy_to(self, copy: Path) -> None:
        write_files(copy, self.contents)
        # Longest first, so that no link is made through another.
        for name, target in sorted(self.links.items(), reverse=True):
            link = copy / name.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(copy / target.lstrip("/"))


def _origin(built: Document, path: FieldPath) -> Origin:
    metadata = built.body.get("metadata") if isinstance(built.body, dict) else None
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return Origin(built.file, 0, f"{shown_path(path)} of {quoted(str(name))}" if path and name else shown_path(path))
