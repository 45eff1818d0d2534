"""Each page, from what it shows. No page holds the time at which it was made, so it changes only with its data."""

from collections import Counter

from msgspec import Struct

from raysync.health.app import AppHealth
from raysync.health.fleet import Detail, Fleet, Member, Ref, Size
from raysync.health.model import Status
from raysync.report.health_text import remarks_on, totals
from raysync.report.html.commands import Commands
from raysync.report.html.environment import inline_style, path_of, render
from raysync.report.html.search import Search, paged
from raysync.report.html.summary import Shelf, follows_git, summarize
from raysync.state.kinds import RAYCLUSTER


class Site(Struct, frozen=True):
    """What every page of the web view knows."""

    fleet: Fleet
    # The way from this page back to the first, such as "../../". A proxy may put the whole view under a prefix.
    root: str = "./"
    is_simulated: bool = False


def fleet_page(site: Site, search: Search) -> str:
    members, apps = site.fleet.members, {each.owner: each for each in site.fleet.apps}
    summaries = (summarize(each, apps.get(each.health.owner) if each.health.owner else None) for each in members)
    found = list(filter(search.finds, summaries))
    shown = sorted((each for each in found if search.state in ("", each.shelf)), key=lambda each: each.order)
    counted = Counter(each.shelf for each in found)
    return _page(
        "fleet.html",
        site,
        search=search,
        follows_git=all(map(follows_git, apps.values())),
        page=paged(shown, search.page),
        shelves={shelf: counted[shelf] for shelf in Shelf},
        total=_sum([each.member.size for each in shown]),
        kinds=sorted({each.ref.kind for each in members}),
        namespaces=sorted({each.ref.key.namespace for each in members}),
        app_names=sorted({each.health.owner.app for each in members if each.health.owner}),
    )


def workload_page(site: Site, detail: Detail, *, every_pod: bool = False) -> str:
    app = _app_of(detail.member, site.fleet)
    maps = {each.key.name: each for each in detail.maps}
    return _page(
        "workload.html",
        site,
        detail=detail,
        summary=summarize(detail.member, app),
        app=app,
        follows_git=follows_git(app),
        maps=maps,
        every_pod=every_pod,
    )


def history_page(site: Site, search: Search) -> str:
    histories = site.fleet.histories
    found = [(owner.app, each) for owner, entries in histories for each in entries]
    shown = sorted((each for each in found if search.finds_entry(*each)), key=lambda each: each[1].time, reverse=True)
    return _page(
        "history.html",
        site,
        search=search,
        page=paged(shown, search.page),
        app_names=sorted({each.owner.app for each in histories}),
        paths={each.ref.full_name: path_of(each.ref) for each in site.fleet.members},
    )


def missing_page(site: Site, ref: Ref | None) -> str:
    return _page("missing.html", site, ref=ref)


def status_html(status: Status) -> str:
    """One file that loads nothing and runs nothing."""
    members = [Member(Ref(RAYCLUSTER.name, each.key), each) for each in status.clusters]
    members += [Member(Ref(each.kind, each.key), each) for each in status.workloads]
    style, style_digest = inline_style()
    return render(
        "status.html",
        status=status,
        summaries=sorted(map(summarize, members), key=lambda each: each.order),
        totals=totals(status),
        remarks=list(remarks_on(status)),
        commands=Commands(status.target),
        style=style,
        style_digest=style_digest,
    )


def _page(template: str, site: Site, **values: object) -> str:
    return render(template, site=site, fleet=site.fleet, commands=Commands(site.fleet.target), **values)


def _app_of(member: Member, fleet: Fleet) -> AppHealth | None:
    """An app may want a workload that it does not own yet."""
    wanting = (each for each in fleet.apps if each.state and member.standing in each.state.workloads)
    owning = (each for each in fleet.apps if each.owner == member.health.owner)
    return next(wanting, None) or next(owning, None)


def _sum(sizes: list[Size]) -> Size:
    return Size(
        sum(each.ready_pods for each in sizes),
        sum(each.wanted_pods for each in sizes),
        sum(each.cpus for each in sizes),
        sum(each.gpus for each in sizes),
    )
