"""Location -> Source, once or each time it changes."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from raysync import limits
from raysync.document import Revision, Source
from raysync.lazy import lazy
from raysync.problems import Failure
from raysync.reuse import Reusable
from raysync.source.files.disk import DiskTree
from raysync.source.files.unparsed import Files, ParsedFile
from raysync.source.files.walking import collect
from raysync.source.git.ancestors import ancestors_in
from raysync.source.git.local import is_bare, read_local
from raysync.source.git.process import GitError
from raysync.source.git.worktree import missing_submodules, revision_of, top_of
from raysync.source.location import Location

if TYPE_CHECKING:
    from raysync.source.charts.rendering import Renderer
    from raysync.source.git.remote import Remote


def read_source(location: Location, namespace: str = "default") -> Source:
    source = Follower(location, namespace).poll()
    assert source is not None
    return source


class Follower:
    """Follows one source, from one thread. It holds no process, descriptor or lock between polls."""

    def __init__(self, location: Location, namespace: str = "default") -> None:
        """`namespace` is the one that a chart is rendered for, if its release names none."""
        self._location = location
        self._namespace = namespace
        self._commit = ""
        self._files: Files | None = None
        self._parsed_files: Reusable[ParsedFile] = Reusable()

    def poll(self) -> Source | None:
        """None if nothing changed since the last successful poll. Raises Failure if the source cannot be reached."""
        location = self._location
        if not location.source:
            raise Failure("the name of the source is empty", "Give a directory, a file, a Git URL, or - for stdin.")
        if location.is_stdin:
            return self._poll_stdin()
        if location.is_url:
            found = self._remote.read(unless=self._commit)
        # Read as it stands, a bare repository would be an empty source.
        elif location.ref or is_bare(location.source):
            found = read_local(location, unless=self._commit)
        else:
            return self._poll_disk()
        if found is None or found[1].commit == self._commit:
            return None
        files, revision = found
        source = self._parsed(files, revision)
        self._commit = revision.commit
        return source

    def ancestors(self, commit: str) -> tuple[str, ...] | None:
        """The nearest ones of the commit that the last poll gave. None if Git cannot tell."""
        source = self._location.source
        try:
            if self._location.is_url:
                return self._remote.ancestors(commit)
            return ancestors_in(source if os.path.isdir(source) else os.path.dirname(source), commit)
        except (GitError, OSError):
            return None

    @lazy
    def _remote(self) -> "Remote":
        from raysync.source.git.remote import Remote

        return Remote(self._location)

    @lazy
    def _renderer(self) -> "Renderer":
        from raysync.source.charts.rendering import Renderer

        return Renderer(self._location, self._namespace)

    def _parsed(self, files: Files, revision: Revision) -> Source:
        if any(each.substitutes is not None for each in files.folder_settings) and (files.recipes or files.charts):
            from raysync.source.helm.filling import with_values_filled

            files = with_values_filled(files)
        rendered = self._renderer.render(files.charts) if files.charts else ()
        return files.parsed(revision, rendered, self._parsed_files)

    def _poll_stdin(self) -> Source | None:
        name = self._location.display
        if self._location.ref or self._location.path:
            raise Failure(f"{name}: --ref and --path do not apply to standard input", "Leave them out.")
        if self._location.values:
            raise Failure("--values names files in the source, and standard input has none", "Pass --values - alone.")
        if self._files is not None:
            return None
        self._files = Files([(name, sys.stdin.buffer.read(limits.FILE_BYTES + 1))])
        return self._files.parsed(Revision())

    def _poll_disk(self) -> Source | None:
        location = self._location
        path = os.path.join(location.source, location.path) if location.path else location.source
        files = self._release_in(path) if location.values else self._manifests_in(path)
        if files == self._files:
            return None
        # Other files of the folder are no part of a release.
        subject = next(iter(files.ingredients), "") if location.values else path
        source = self._parsed(files, revision_of(subject, files) if subject else Revision())
        self._files = files
        return source

    def _release_in(self, path: str) -> Files:
        from raysync.source.helm.listing import read_given

        if not os.path.isdir(path):
            cause = f"{Location(path).display} is no folder, so --values cannot name files in it"
            raise Failure(cause, "Leave SOURCE out, and pass --values once for each file.")
        return read_given(DiskTree(), path, self._location)

    def _manifests_in(self, path: str) -> Files:
        location = self._location
        source = Path(os.path.realpath(location.source))
        root = top_of(source) or (source if source.is_dir() else source.parent)
        if (files := collect(DiskTree(), path, str(root))) is None:
            place = Location(path).display if location.path else location.display
            raise Failure(f"{place}: no such file or directory", "Check the source and --path.")
        files.problems += missing_submodules(path, files.ignored)
        return files
