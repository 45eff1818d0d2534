"""Health as one page that loads nothing and runs nothing. Every text reaches it through `_tag`, which escapes it."""

from collections.abc import Iterable
from html import escape

from raysync.health.app import AppHealth
from raysync.health.model import (
    Cause,
    ChildHealth,
    Health,
    Phase,
    Row,
    State,
    Status,
    Timeline,
    WorkloadHealth,
    WorkloadState,
)
from raysync.report.app_text import app_details, app_heading
from raysync.report.health_text import (
    application_text,
    child_role,
    consent,
    dashboard_texts,
    group_name,
    leaving_texts,
    old_config_text,
    origin,
    reach,
    remarks_on,
    row_name,
    row_time,
    state_text,
    totals,
    workload_facts,
)
from raysync.report.lines import Tone
from raysync.text import duration, printable

_STYLE = """
:root{color-scheme:light dark;--line:#8884;--quiet:light-dark(#57606a,#9da7b1)}
body{font:15px/1.45 system-ui,sans-serif;max-width:60rem;margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}
h1{font-size:1.3rem;margin:0}h2{font-size:1.1rem;margin:0}h3{font-size:1rem;margin:0}p{margin:.35rem 0}
header,section{border:1px solid var(--line);border-radius:8px;padding:1rem 1.2rem;margin:1rem 0}
.quiet,th{color:var(--quiet);font-weight:400}
.state{color:#fff;border-radius:1em;padding:.1em .7em;margin-left:.6em;font-size:.8rem;vertical-align:middle}
.ready,.serving,.running,.succeeded{background:#1a7f37}.progressing,.queued{background:#9a6700}
.degraded,.failed,.unknown{background:#cf222e}.suspended{background:#57606a}
table{border-collapse:collapse;margin:.5rem 0}td,th{padding:.1rem 1.5rem .1rem 0;text-align:left}
.cause{border-left:4px solid #9a6700;padding:.1rem .8rem;margin:.7rem 0}.fault{border-color:#cf222e}
pre{background:#8881;padding:.5rem;margin:.4rem 0;white-space:pre-wrap;font-size:.82rem}
.timeline{display:grid;grid-template-columns:fit-content(30%) 1fr max-content;gap:.3rem .8rem;margin:.7rem 0}
.track{position:relative;background:#8881;height:1.4rem}.track i{position:absolute;height:100%}
.axis{display:flex;justify-content:space-between;font-size:.8rem}
.legend span{margin-right:1.2rem;white-space:nowrap}
.legend i{display:inline-block;width:.8em;height:.8em;margin-right:.4em}
.node{background:#e69f00}.pull{background:#56b4e9}.head{background:#cc79a7}.start{background:#009e73}
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# A workload's state equals the cluster's state of the same name.
_WORST_FIRST = (
    WorkloadState.FAILED,
    WorkloadState.UNKNOWN,
    State.DEGRADED,
    State.PROGRESSING,
    State.QUEUED,
    State.READY,
    WorkloadState.SERVING,
    WorkloadState.RUNNING,
    WorkloadState.SUCCEEDED,
    State.SUSPENDED,
)


class _Markup(str):
    """Already escaped."""


def _tag(name: str, *content: str | Iterable[str], kind: str = "", **attributes: str) -> _Markup:
    parts = [part for each in content for part in ([each] if isinstance(each, str) else each)]
    inner = "".join(part if isinstance(part, _Markup) else escape(printable(part)) for part in parts)
    pairs = "".join(f' {key}="{escape(value)}"' for key, value in {"class": kind, **attributes}.items() if value)
    return _Markup(f"<{name}{pairs}>{inner}</{name}>")


def status_html(status: Status) -> str:
    remarks = (f"{totals(status)} At {status.at:%Y-%m-%d %H:%M:%S} UTC.", *remarks_on(status))
    shown: list[Health | WorkloadHealth] = [*status.clusters, *status.workloads]
    shown.sort(key=lambda each: _WORST_FIRST.index(each.state))
    body = _tag(
        "body",
        _tag("h1", "raysync status"),
        (_tag("p", each, kind="quiet") for each in remarks),
        map(_app, status.apps),
        (_cluster(each) if isinstance(each, Health) else _workload(each) for each in shown),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>raysync status</title><style>{_STYLE}</style></head>\n{body}</html>\n"
    )


def _app(app: AppHealth) -> _Markup:
    details = (_tag("p", line.text, kind="cause fault" if line.tone is Tone.BAD else "") for line in app_details(app))
    return _tag("header", _tag("p", _tag("b", app_heading(app).text)), details)


def _cluster(health: Health) -> _Markup:
    return _tag(
        "section",
        _tag("h2", str(health.key), _badge(health)),
        _tag("p", f"{health.driver} driver, {origin(health)}", kind="quiet"),
        _cluster_details(health),
    )


def _cluster_details(health: Health) -> list[str]:
    header = _tag("tr", (_tag("th", each) for each in ("group", "wanted", "ready", "outdated")))
    rows = (
        _tag("tr", (_tag("td", str(cell)) for cell in (group_name(each.name), each.wanted, each.ready, each.outdated)))
        for each in health.groups
    )
    return [
        _tag("table", header, rows),
        _blocked(health),
        _leaving(health),
        *(_tag("p", _tag("b", "Config: "), old_config_text(each)) for each in health.old_configs),
        *map(_cause, health.causes),
        *(_tag("p", text, kind="quiet") for text in dashboard_texts(health)),
        _timeline(health.timeline) if health.timeline else "",
        *(_tag("p", note, kind="quiet") for note in health.notes),
    ]


def _workload(health: WorkloadHealth) -> _Markup:
    not_live = (
        _tag("div", _tag("p", _tag("b", f"Not live: {edit.cause}")), _tag("p", edit.remedy), kind="cause")
        for edit in (health.service.not_live if health.service else ())
    )
    return _tag(
        "section",
        _tag("h2", health.title, _badge(health)),
        _tag("p", origin(health), kind="quiet"),
        (_tag("p", text) for text in workload_facts(health)),
        _blocked(health),
        not_live,
        map(_cause, health.causes),
        (_tag("p", note, kind="quiet") for note in health.notes),
        map(_child, health.clusters),
    )


def _child(child: ChildHealth) -> _Markup:
    return _tag(
        "section",
        _tag("h3", f"cluster {child.name}", _badge(child.health) if child.health else ""),
        _tag("p", child_role(child), kind="quiet"),
        (_tag("p", application_text(each)) for each in child.applications),
        _cluster_details(child.health) if child.health else "",
    )


def _badge(health: Health | WorkloadHealth) -> _Markup:
    return _tag("span", state_text(health), kind=f"state {health.state}")


def _blocked(health: Health | WorkloadHealth) -> str:
    if not (blocked := health.blocked):
        return ""
    step = _tag("p", consent(health)) if consent(health) else ""
    heading = _tag("p", _tag("b", f"Blocked change: {blocked.summary}"))
    return _tag("div", heading, _lines(blocked.changes), step, kind="cause")


def _leaving(health: Health) -> str:
    if not (texts := leaving_texts(health)):
        return ""
    return _tag("div", _tag("p", _tag("b", "Pods that have to go")), _lines(texts), kind="cause")


def _lines(lines: Iterable[str]) -> str:
    text = "\n".join(lines)
    return _tag("pre", text) if text else ""


def _cause(cause: Cause) -> _Markup:
    return _tag(
        "div",
        _tag("p", _tag("b", cause.headline)),
        _tag("p", reach(cause), kind="quiet") if reach(cause) else "",
        _lines(cause.evidence),
        _tag("p", cause.next_step) if cause.next_step else "",
        kind="cause fault" if cause.is_fault else "cause",
    )


def _timeline(timeline: Timeline) -> _Markup:
    axis = _tag("div", (_tag("span", duration(timeline.length * part / 2)) for part in range(3)), kind="axis quiet")
    cells = [cell for row in timeline.rows for cell in _row(row, timeline.length)]
    legend = (_tag("span", _tag("i", kind=phase.name.lower()), phase) for phase in Phase)
    return _tag(
        "div",
        _tag("p", _tag("b", f"Critical path: {timeline.critical_path}.")),
        _tag("div", cells, _tag("div"), axis, _tag("div"), kind="timeline"),
        _tag("p", legend, kind="legend quiet"),
        (_tag("p", note, kind="quiet") for note in timeline.notes),
    )


def _row(row: Row, length: float) -> list[_Markup]:
    bars = (
        _tag(
            "i",
            kind=span.phase.name.lower(),
            style=f"left:{span.start / length:.2%};width:{(span.end - span.start) / length:.2%}",
            title=f"{span.phase}: {duration(span.end - span.start)}",
        )
        for span in row.spans
    )
    return [_tag("div", row_name(row), title=row.pod), _tag("div", bars, kind="track"), _tag("div", row_time(row))]
