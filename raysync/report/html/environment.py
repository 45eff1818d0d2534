"""Jinja, with escaping on, and with the sentences that the pages share with the terminal."""

import base64
import hashlib
from datetime import datetime
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from raysync.health.fleet import Ref
from raysync.health.model import Phase, WorkloadHealth
from raysync.report import app_text, health_text
from raysync.report.html import summary
from raysync.report.html.field_changes import change_row
from raysync.report.html.pod_map import pod_map
from raysync.report.times import time_text
from raysync.text import count, duration, printable

_FUNCTIONS = (
    app_text.stopped_text,
    change_row,
    count,
    duration,
    health_text.child_role,
    health_text.group_name,
    health_text.leaving_texts,
    health_text.old_config_text,
    health_text.origin,
    health_text.reach,
    health_text.row_name,
    health_text.row_time,
    health_text.workload_facts,
    pod_map,
    summary.can_be_adopted,
    summary.can_be_approved,
    summary.has_ended_badly,
    summary.look_of,
    time_text,
)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def static_text(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def inline_style() -> tuple[Markup, str]:
    """The style sheet, and how a content security policy names exactly that text."""
    text = static_text("style.css")
    return Markup(text), f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def path_of(ref: Ref) -> str:
    return quote(ref.full_name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_without_control_characters,
    )
    environment.globals |= {each.__name__: each for each in (*_FUNCTIONS, path_of)} | {"phases": list(Phase)}
    environment.filters |= {"sentence": _sentence, "amount": _amount, "moment": _moment}
    environment.tests["workload"] = lambda health: isinstance(health, WorkloadHealth)
    return environment


def _without_control_characters(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _sentence(text: str) -> str:
    """A first word that may be a name keeps its case."""
    first_word = text.partition(" ")[0].rstrip(":,")
    return text[0].upper() + text[1:] if first_word.isalpha() and first_word.islower() else text


def _amount(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def _moment(value: datetime | str) -> datetime | None:
    """The history keeps its times as text."""
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        return None
