"""A source between reading and parsing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from raysync.document import (
    Document,
    FolderSettings,
    ForeignRelease,
    KindSwitch,
    Pin,
    PruneHold,
    Revision,
    Source,
    settings_for,
)
from raysync.problems import Problem, Severity
from raysync.reuse import Reusable
from raysync.source.budget import Budget
from raysync.source.files.data_files import without_content
from raysync.source.files.settings import Settings
from raysync.source.yaml.parsing import parse

if TYPE_CHECKING:
    from raysync.source.charts.model import ChartRelease

_MAY_DESCRIBE_A_RELEASE = ("HelmRelease", "Application", "ApplicationSet")


Built = tuple[list[Document], list[Problem]]


class ParsedFile(NamedTuple):
    built: Built
    # What it took from the budget, and takes again each time that it is reused.
    cost: int


class ChartOutput(Protocol):
    def build(self, budget: Budget) -> tuple[list[Document], list[Problem], list[PruneHold]]: ...


class Recipe(Protocol):
    """Files that give documents only once they are built. Equal recipes give equal documents."""

    def build(self, budget: Budget) -> Built: ...

    @property
    def file(self) -> str:
        """The kustomization, or the raysync.yaml that lists the release."""

    @property
    def takes_values(self) -> bool:
        """If so, it is those that are substituted, and not what is built from them."""


@dataclass(slots=True)
class Files:
    """Comparing two tells whether anything changed."""

    contents: list[tuple[str, bytes]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    recipes: list[Recipe] = field(default_factory=list)
    charts: "list[ChartRelease]" = field(default_factory=list)
    # The real paths of the files in recipes and charts, which may lie outside the source's folder.
    ingredients: list[str] = field(default_factory=list)
    pins: list[Pin] = field(default_factory=list)
    kinds: list[KindSwitch] = field(default_factory=list)
    folder_settings: list[FolderSettings] = field(default_factory=list)
    prune_holds: list[PruneHold] = field(default_factory=list)
    # The documents that list the releases, and the values files that they name.
    release_lists: list[Document] = field(default_factory=list, compare=False)
    values_files: dict[str, bytes] = field(default_factory=dict, compare=False)
    ignored: list[str] = field(default_factory=list, compare=False)

    def add_pins_and_kinds(self, settings: Settings) -> None:
        self.pins += settings.pins
        self.kinds += settings.kinds
        self.folder_settings += settings.folder_settings

    def parsed(
        self, revision: Revision, rendered: Iterable[ChartOutput] = (), known: Reusable[ParsedFile] | None = None
    ) -> Source:
        """`rendered` is what became of the charts. A file in `known` gives the very documents that it gave before."""
        budget = Budget()
        results = self._parsed_contents(budget, known or Reusable())
        for name, data in self.contents:
            if not data or data.isspace():
                results.append(([], [_empty(name)]))
        for recipe in self.recipes:
            results.append(self._in_scope(recipe.build(budget), recipe.file, budget, is_filled=recipe.takes_values))
        holds = list(self.prune_holds)
        for release, output in zip(self.charts, rendered, strict=False):
            objects, faults, its_holds = output.build(budget)
            holds += its_holds
            results.append(self._in_scope((objects, faults), release.listed.file, budget, is_filled=True))
        documents = [document for found, _ in results for document in found]
        problems = (problem for _, wrong in results for problem in wrong)
        # A file that several recipes share has its problems named once.
        return Source(
            tuple(documents),
            tuple(dict.fromkeys((*self.problems, *problems))),
            revision,
            tuple(dict.fromkeys(self.pins)),
            tuple(dict.fromkeys(self.kinds)),
            folder_settings=tuple(self.folder_settings),
            foreign_releases=self._foreign_releases(documents),
            prune_holds=tuple(holds),
        )

    def _parsed_contents(self, budget: Budget, known: Reusable[ParsedFile]) -> list[Built]:
        results = []
        try:
            for name, data in self.contents:
                key = name, data, tuple(settings_for(name, self.folder_settings))
                if file := known.get(key):
                    budget.spend(file.cost, name)
                else:
                    before = budget.spent
                    built = self._in_scope(_parse_file(data, name, budget), name, budget)
                    known.put(key, file := ParsedFile(built, budget.spent - before))
                results.append(file.built)
        finally:
            known.end_pass()
        return results

    def _foreign_releases(self, documents: Sequence[Document]) -> tuple[ForeignRelease, ...]:
        if not any(
            isinstance(each.body, dict) and each.body.get("kind") in _MAY_DESCRIBE_A_RELEASE for each in documents
        ):
            return ()
        from raysync.source.gitops.coverage import foreign_releases

        return tuple(foreign_releases(documents, self.release_lists, self.values_files))

    def _in_scope(self, built: Built, file: str, budget: Budget, *, is_filled: bool = False) -> Built:
        if not self.folder_settings:
            return built
        from raysync.source.scope import Scope

        (documents, problems), scope = built, Scope.of(file, self.folder_settings)
        filled = (scope.as_filled(each) if is_filled else scope.filled(each, budget) for each in documents)
        return list(map(scope.with_defaults, filled)), problems


def _parse_file(data: bytes, name: str, budget: Budget) -> Built:
    documents, problems = parse(data, name, budget)
    return list(map(without_content, documents)), problems


def _empty(file: str) -> Problem:
    remedy = "Check the command that feeds it." if file == "<stdin>" else "Restore what it held, or delete it."
    return Problem("the file is empty, as a failed export leaves it", remedy, file, severity=Severity.WARNING)
