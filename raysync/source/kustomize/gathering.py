"""Reads what each kustomization needs, refuses whatever is not a file of the source, and tells overlays from bases."""

import posixpath
import re
from dataclasses import dataclass, field

from raysync import limits
from raysync.document import Document
from raysync.problems import Problem, Severity, errors_in
from raysync.source.budget import Budget
from raysync.source.files.reader import Reader
from raysync.source.files.tree import KUSTOMIZATIONS, SETTINGS_FILES, Entry, Kind, Unreadable
from raysync.source.files.unparsed import Files
from raysync.source.kustomize.building import Kustomization
from raysync.source.kustomize.references import KUSTOMIZATION, PLUGIN, Reference, Use, references
from raysync.source.kustomize.renaming import Named, declared_in
from raysync.source.location import Location
from raysync.source.yaml.parsing import parse
from raysync.spec.findings import quoted
from raysync.text import one_line

_REMOTE = re.compile(r"[^/]*:|github\.com/", re.IGNORECASE)
_RAY_KIND = re.compile(rb"""^[^#\n]{0,200}kind["']?: *["']?Ray(?:Cluster|Service|Job)\b""", re.MULTILINE)
_PIPE = "build it yourself: `kustomize build FOLDER | raysync plan -`."
BASE_NAMES = frozenset({"base", "bases"})


@dataclass(slots=True)
class _Folder:
    path: str
    entry: Entry
    # The kustomization, as it is shown.
    file: str = ""
    is_component: bool = False
    # By the path at which kustomize will look.
    contents: dict[str, bytes] = field(default_factory=dict)
    bases: dict[str, Entry] = field(default_factory=dict)
    declared: set[Named] = field(default_factory=set)


def gather(reader: Reader, found: list[tuple[str, Entry]], top: str, files: Files) -> None:
    """Adds a recipe for each of the `found` folders that is no other's base. `top` is the path of the source."""
    scan = _Scan(reader)
    for path, entry in found:
        scan.folder(path, entry, ())
    files.problems += scan.problems
    # While one kustomization is broken, any other could be its base.
    if errors_in(scan.problems):
        return
    bases = {entry for folder in scan.folders.values() for entry in folder.bases.values()}
    for path, entry in found:
        folder = scan.folders[entry]
        if entry in bases:
            continue
        if path != top and (folder.is_component or BASE_NAMES & set(posixpath.relpath(path, top).split("/"))):
            cause, remedy = "no overlay uses this base, so it is left alone", "To apply it, name it with --path."
            files.problems.append(Problem(cause, remedy, folder.file, severity=Severity.WARNING))
        else:
            files.recipes.append(_recipe(folder, scan.folders))


def unnamed(path: str, data: bytes) -> list[Problem]:
    """Judges a file below a kustomization that none names. Only a warning, as dropping a line removes a resource."""
    name = posixpath.basename(path)
    if name not in KUSTOMIZATIONS and name.lower() not in SETTINGS_FILES and not _RAY_KIND.search(data):
        return []
    cause = "this is left alone: it lies below a kustomization, and none that is built names it"
    remedy = "Add it to a kustomization, move it out, or name it in .raysyncignore."
    return [Problem(cause, remedy, one_line(path), severity=Severity.WARNING)]


def _recipe(overlay: _Folder, folders: dict[Entry, _Folder]) -> Kustomization:
    contents: dict[str, bytes] = {}
    bases: dict[str, str] = {}
    pending, seen = [overlay.entry], {overlay.entry}
    while pending:
        folder = folders[pending.pop()]
        contents |= folder.contents
        bases |= {path: entry.path for path, entry in folder.bases.items()}
        pending += set(folder.bases.values()) - seen
        seen.update(folder.bases.values())
    links = {path: target for path, target in bases.items() if path != (target or ".")}
    declared = frozenset(named for entry in seen for named in folders[entry].declared)
    return Kustomization(overlay.file, overlay.entry.path, contents, links, declared)


class _Scan:
    def __init__(self, reader: Reader) -> None:
        self.folders: dict[Entry, _Folder] = {}
        self.problems: list[Problem] = []
        self._reader = reader
        self._budget = Budget()

    def folder(self, path: str, entry: Entry, users: tuple[Entry, ...]) -> None:
        if entry in self.folders:
            return
        folder = self.folders[entry] = _Folder(path, entry)
        try:
            names = [name for name in KUSTOMIZATIONS if name in self._reader.tree.names(entry)]
            if len(names) != 1:
                raise Unreadable(f"has {len(names) or 'no'} kustomization files", "Give it one kustomization.yaml.")
            folder.file = _shown(folder, names[0])
            documents = self._parsed(self._file(folder, names[0]), folder.file)
        except Unreadable as error:
            self.problems.append(Problem(error.cause, error.remedy, folder.file or one_line(path)))
            return
        for document in documents:
            folder.is_component = isinstance(document.body, dict) and document.body.get("kind") == "Component"
            folder.declared.update(declared_in(document.body))
            self._follow_all(folder, document, KUSTOMIZATION, (*users, entry))

    def _follow_all(self, folder: _Folder, document: Document, fields: object, users: tuple[Entry, ...]) -> None:
        for reference in references(document.body, fields):
            try:
                self._follow(folder, reference, users)
            except Unreadable as error:
                # A literal is easily put among a Secret's files.
                is_hidden = reference.is_inline or str(reference.place[0]).casefold() == "secretgenerator"
                named = "" if is_hidden else Location(reference.text).display
                cause = f"{quoted(named)}: {error.cause}" if named else error.cause
                self.problems.append(document.problem(reference.place, cause, error.remedy))

    def _follow(self, folder: _Folder, reference: Reference, users: tuple[Entry, ...]) -> None:
        text, use = reference.text, reference.use
        if use is Use.CHART:
            raise Unreadable("Helm is not run", f"Commit what it renders, or {_PIPE}")
        if reference.is_inline:
            documents, problems = parse(text.encode(), folder.file, self._budget)
            if errors := errors_in(problems):
                raise Unreadable(errors[0].cause, errors[0].remedy)
            documents = [Document(each.body, folder.file) for each in documents]
        elif _REMOTE.match(text):
            raise Unreadable("remote files and bases are not fetched", f"Commit a copy, or {_PIPE}")
        elif (entry := self._reader.follow(folder.entry, text)).kind is Kind.FOLDER:
            self._base(folder, reference, entry, users)
            return
        else:
            data = self._file(folder, text)
            documents = [] if use is Use.DATA else self._parsed(data, _shown(folder, text))
        for document in documents if use is Use.RESOURCE else ():
            folder.declared.update(declared_in(document.body))
        for document in documents if use is Use.PLUGIN else ():
            if isinstance(document.body, dict) and document.body.get("apiVersion") == "builtin":
                self._follow_all(folder, document, PLUGIN, users)
            else:
                raise Unreadable("plugins are not run", f"Use a built-in transformer, or {_PIPE}")

    def _base(self, folder: _Folder, reference: Reference, entry: Entry, users: tuple[Entry, ...]) -> None:
        # Plugins that kustomize builds from a folder could name anything, and cannot be checked beforehand.
        if reference.use is not Use.RESOURCE:
            raise Unreadable("is a folder", "Name each file.")
        if entry in users:
            raise Unreadable("the kustomizations form a loop", "Remove this reference.")
        if len(users) >= limits.BASES:
            raise Unreadable(f"bases are nested more than {limits.BASES} deep", "Flatten them.")
        folder.bases[_place(folder, reference.text)] = entry
        self.folder(_shown(folder, reference.text), entry, users)

    def _file(self, folder: _Folder, name: str) -> bytes:
        entry = self._reader.follow(folder.entry, name)
        if entry.kind is Kind.FOLDER:
            raise Unreadable("is a folder", "Make it a file.")
        data = folder.contents[_place(folder, name)] = self._reader.ingredient(entry)
        if len(data) > limits.FILE_BYTES:
            raise Unreadable(f"the file is larger than {limits.FILE_BYTES // limits.MIB} MiB", "Split it.")
        # It is parsed and copied for each reference.
        self._reader.charge(len(data))
        return data

    def _parsed(self, data: bytes, file: str) -> list[Document]:
        """kustomize would name no line for broken YAML, and has no bound on aliases."""
        documents, problems = parse(data, file, self._budget)
        self.problems += errors_in(problems)
        return documents


def _place(folder: _Folder, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder.entry.path, name))


def _shown(folder: _Folder, name: str) -> str:
    return one_line(posixpath.normpath(posixpath.join(folder.path, name)))
