"""Writes or extends a folder's raysync.yaml, with no cluster and no network."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from raysync.init import starter
from raysync.init.editing import extended, with_lines
from raysync.init.existing import read_existing
from raysync.init.proposal import Proposal, propose
from raysync.init.survey import IGNORE_FILE, Survey, joined
from raysync.problems import Failure, Problem
from raysync.source.location import Location


@dataclass(frozen=True, slots=True)
class InitResult:
    proposal: Proposal
    # The files, as they are shown. None for one that was not written to.
    settings_file: str | None
    ignore_file: str | None
    starter_file: str | None


def init(folder: str) -> InitResult:
    _make_folder(folder)
    survey = Survey(folder)
    existing = read_existing(survey)
    proposal = propose(survey, existing)
    settings_file = ignore_file = starter_file = None
    old_settings = survey.read(existing.path)
    settings = extended(old_settings or b"", proposal.additions, survey.shown(existing.path))
    if proposal.needs_starter:
        starter_file = _write(survey, joined(survey.folder, starter.FILE), None, starter.TEXT.encode())
    # Before the settings, which must never switch kinds on for other applications.
    if proposal.ignore_text:
        path = joined(survey.folder, IGNORE_FILE)
        old = survey.read(path)
        ignore_file = _write(survey, path, old, with_lines(old or b"", proposal.ignore_text))
    if proposal.additions:
        settings_file = _write(survey, existing.path, old_settings, settings)
    return InitResult(proposal, settings_file, ignore_file, starter_file)


def _make_folder(folder: str) -> None:
    location = Location(folder)
    if not folder or location.is_stdin or location.is_url:
        raise Failure("init writes files, so it needs a local folder", "Clone the repository, and run it there.")
    try:
        os.makedirs(folder, exist_ok=True)
    except FileExistsError:
        raise Failure([Problem("is no folder", "Give the folder that it is in.", location.display)]) from None
    except OSError as error:
        raise Failure([Problem(f"cannot be made: {error.strerror}", "Check the path.", location.display)]) from None


def _write(survey: Survey, path: str, old: bytes | None, new: bytes) -> str:
    """Without `old` the file must be new. With it, the file is replaced in one step, so a crash loses nothing."""
    file = survey.top / path
    try:
        if old is None:
            with file.open("xb") as stream:
                stream.write(new)
        else:
            _replace(file.resolve(), new)
    except FileExistsError:
        cause = "is in the way: it is ignored, cannot be read, or leads out of the repository"
        raise Failure([Problem(cause, "Move it, and run this again.", survey.shown(path))]) from None
    except OSError as error:
        remedy = "Give this user write access, and check that the disk has room."
        raise Failure([Problem(f"cannot be written: {error.strerror}", remedy, survey.shown(path))]) from None
    return survey.shown(path)


def _replace(file: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix=".raysync-", dir=file.parent) as scratch:
        successor = Path(scratch, file.name)
        successor.write_bytes(data)
        shutil.copymode(file, successor)
        successor.replace(file)
