"""The kustomizations in the source: which uses which, and what each builds."""

import posixpath

from raysync.document import Document
from raysync.init.survey import Survey, joined, parent_of
from raysync.problems import Failure, Problem, errors_in
from raysync.source.budget import Budget
from raysync.source.files.disk import DiskTree
from raysync.source.files.reader import Reader
from raysync.source.files.tree import KUSTOMIZATIONS, Entry, Kind
from raysync.source.files.unparsed import Files
from raysync.source.kustomize.gathering import gather
from raysync.source.kustomize.references import KUSTOMIZATION, Use, references


class Overlays:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        files = [path for path in survey.manifests if posixpath.basename(path) in KUSTOMIZATIONS]
        self._bases: dict[str, list[str]] = {parent_of(path): [] for path in files}
        self._resources: dict[str, list[str]] = {folder: [] for folder in self._bases}
        self._built: dict[str, tuple[list[Document], list[Problem]]] = {}
        # The folders of those that are in the source, and the files that they or their bases name.
        self.folders = [parent_of(path) for path in files if survey.is_in_source(path)]
        named = {parent_of(path): self._follow(path) for path in files}
        self.named = {path for top in self.folders for folder in self.closure(top) for path in named[folder]}

    @property
    def roots(self) -> list[str]:
        """Those that no other uses."""
        used = {base for folder in self.folders for base in self.closure(folder)[1:]}
        return [folder for folder in self.folders if folder not in used]

    def is_kustomization(self, folder: str) -> bool:
        return folder in self._bases

    def bases_of(self, folder: str) -> list[str]:
        return self._bases[folder]

    def closure(self, folder: str) -> list[str]:
        """The folder, and then its bases at any depth."""
        found = [folder]
        for each in found:
            found += [base for base in dict.fromkeys(self._bases[each]) if base not in found]
        return found

    def own_files(self, folder: str) -> list[str]:
        return self._resources[folder]

    def files_of(self, folder: str) -> list[str]:
        return [path for each in self.closure(folder) for path in self._resources[each]]

    def build(self, folder: str) -> tuple[list[Document], list[Problem]]:
        """What kustomize gives, and any errors."""
        if folder not in self._built:
            try:
                self._built[folder] = self._build(folder)
            except Failure as failure:
                self._built[folder] = [], list(failure.problems)
        return self._built[folder]

    def _build(self, folder: str) -> tuple[list[Document], list[Problem]]:
        shown, files = self._survey.shown(folder), Files()
        entry = Entry(str(self._survey.top / folder), Kind.FOLDER)
        gather(Reader(DiskTree()), [(shown, entry)], shown, files)
        documents, problems = files.recipes[0].build(Budget()) if files.recipes else ([], files.problems)
        return [each for each in documents if isinstance(each.body, dict)], errors_in(problems)

    def _follow(self, file: str) -> list[str]:
        folder, named = parent_of(file), [file]
        for document in self._survey.documents_in(file):
            for reference in references(document.body, KUSTOMIZATION):
                path = joined(folder, reference.text)
                named.append(path)
                if reference.use is Use.RESOURCE:
                    (self._bases if path in self._bases else self._resources)[folder].append(path)
        return named
