"""Reads the YAML that a manifest holds in a string, as the operator does. Nothing here raises for bad text."""

from typing import Any, NamedTuple

import yaml

from raysync.problems import Problem
from raysync.yaml_reader import diagnosis
from raysync.yaml_reader.builder import Builder, Lines, Refused


class Parsed(NamedTuple):
    # None for a document that is empty or has an error.
    documents: list[Any]
    # Their lines count from the start of the text.
    problems: list[Problem]


def parse_text(text: str, lines: Lines | None = None, *, keeps_last_duplicate: bool = False) -> Parsed:
    try:
        builder = Builder(text, lines, keeps_last_duplicate=keeps_last_duplicate)
        return Parsed(builder.documents(), builder.problems)
    except Refused as refusal:
        return Parsed([], [diagnosis.blame_template(text, refusal.problem)])
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        return Parsed([], [diagnosis.syntax_error(text, error)])
