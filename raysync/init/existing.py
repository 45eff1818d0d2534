"""What the raysync.yaml files in, above and below the folder say already."""

from dataclasses import dataclass, field

from raysync.document import Document
from raysync.init.survey import Survey, is_within, joined, parent_of
from raysync.problems import Failure, errors_in
from raysync.source.files.settings import parse_settings
from raysync.source.files.tree import SETTINGS_FILES


@dataclass(slots=True)
class Existing:
    # The folder's own file, which may be yet to be written.
    path: str
    # Whether the source has any.
    is_set_up: bool = False
    # From the folder's own file and those above it, which hold for the whole folder.
    kinds: list[str] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    # From those below too.
    release_lists: list[Document] = field(default_factory=list)


def read_existing(survey: Survey) -> Existing:
    """Raises Failure if one has an error, since what it means is then not known."""
    existing = Existing(joined(survey.folder, SETTINGS_FILES[0]))
    for path in survey.settings_files:
        covers_folder = is_within(survey.folder, parent_of(path))
        if not covers_folder and not survey.is_in_source(path):
            continue
        data = survey.read(path) or b""
        settings = parse_settings(data, survey.shown(path))
        if settings.holds_manifests:
            if path == existing.path:
                raise Failure(f"{survey.shown(path)} holds manifests, so settings cannot go there", "Rename it.")
            continue
        if errors := errors_in(settings.problems):
            raise Failure(errors)
        existing.release_lists += settings.release_lists
        existing.is_set_up |= is_within(path, survey.folder)
        if parent_of(path) == survey.folder:
            existing.path = path
        if covers_folder:
            existing.kinds += [each.kind for each in settings.kinds]
            existing.keys |= {key for document in survey.documents_in(path) for key in document.body}
            existing.variables |= {name for each in settings.folder_settings for name, _ in each.substitutes or ()}
    return existing
