"""A fleet of 1,000 clusters and 10,000 pods, with a file for each cluster.

A push adds a worker to one cluster in a Git repository, which `sync` fetches by its file:// URL. The time runs from
sending the webhook until that worker's pod exists, so it includes the first write, of the record, and the second.

The fleet page is fetched from `raysync ui` over HTTP, with a new address each time so that it is rendered anew.
"""

import time

import yaml

from benchmarks.daemon import replacement_delay, running, syncing
from benchmarks.fleet import bench
from benchmarks.measure import RAYSYNC, figure_row, in_turn, peak_megabytes, ratio_row, row, spread, until
from tests.support import web
from tests.support.git import GitRepo

MEGABYTES = 400
DELETIONS = 10
WHOLE_FLEET = "1,000 workloads, with 10,000 of 10,000 pods ready"


def measure(runs):
    with bench() as on:
        sources = {clusters: on.source(clusters) for clusters in (100, 1000)}
        namespaces = {clusters: on.up(source, "direct") for clusters, source in sources.items()}

        def plan(clusters):
            return "plan", sources[clusters], "-n", namespaces[clusters], "--detailed-exitcode"

        times = in_turn(runs, {1000: lambda: on.raysync(*plan(1000)), 100: lambda: on.raysync(*plan(100))})
        ratio_row("`plan`, 1,000 clusters / 100 clusters", times[1000], times[100], 12)
        peak = peak_megabytes(RAYSYNC, *plan(1000), kubeconfig=on.sandbox.kubeconfig)
        row("peak memory of that `plan`", f"{peak:.0f} MB", f"{MEGABYTES} MB", peak < MEGABYTES)
        view(on, namespaces[1000], runs)
        repository = GitRepo(sources[1000])
        repository.commit({})
        with syncing(on, repository, namespaces[1000]) as sync:
            until(lambda: sync.metric("clusters") == 1000)
            heal(on, sync, namespaces[1000])
            push(on, sync, repository, namespaces[1000], runs)


def view(on, namespace, runs):
    started = time.perf_counter()
    with running(on, "ui", "-n", namespace) as ui:
        url = ui.logged(r"web view is at (\S+)")[1]
        until(lambda: WHOLE_FLEET in web.get(url).text)
        first = time.perf_counter() - started
        times = [page_seconds(url, f"/?run={number}") for number in range(runs)]
        peak = ui.peak_megabytes()
    row("the web view's fleet page in that fleet, not cached", spread(times), "1 s", max(times) < 1)
    figure_row("`ui` from its start until that page is complete", f"{first:.1f} s")
    row("peak memory of that `ui`", f"{peak:.0f} MB", f"{MEGABYTES} MB", peak < MEGABYTES)


def page_seconds(url, path):
    started = time.perf_counter()
    page = web.get(url, path).text
    seconds = time.perf_counter() - started
    assert WHOLE_FLEET in page
    return seconds


def heal(on, sync, namespace):
    before = sync.settled_rounds()
    delays = [replace_a_worker(on, namespace, f"ray-{number * 97}") for number in range(DELETIONS)]
    rounds = (sync.settled_rounds() - before) / DELETIONS
    peak = sync.peak_megabytes()
    row("peak memory of `sync` in that fleet", f"{peak:.0f} MB", f"{MEGABYTES} MB", peak < MEGABYTES)
    measured = f"{spread(delays)}; {rounds:.0f} one-cluster plans each"
    row("a deleted worker replaced by `sync` in that fleet", measured, "1 s", max(delays) < 1 and rounds < 100)


def replace_a_worker(on, namespace, cluster):
    victim = first_worker(on, namespace, cluster)
    delay = replacement_delay(on, namespace, victim, seventh_beside(victim))
    until(lambda: on.ready(namespace, cluster))
    return delay


def push(on, sync, repository, namespace, runs):
    delays = [push_delay(on, sync, repository, namespace, f"ray-{1 + number * 97}") for number in range(runs)]
    work = "a push webhook until the new pod exists, in that fleet with one cluster changed"
    row(work, spread(delays), "1 s", max(delays) < 1)


def push_delay(on, sync, repository, namespace, cluster):
    new_worker = seventh_beside(first_worker(on, namespace, cluster))
    manifest = yaml.safe_load((repository.path / f"{cluster}.yaml").read_text())
    manifest["spec"]["workerGroupSpecs"][0]["replicas"] += 1
    repository.commit({f"{cluster}.yaml": yaml.safe_dump(manifest)})
    # This also outlasts the pause that sync keeps between two webhooks.
    sync.settled_rounds()
    assert not on.kube.get("pods", new_worker, namespace)
    started = time.perf_counter()
    sync.report_push()
    until(lambda: on.kube.get("pods", new_worker, namespace))
    return time.perf_counter() - started


def first_worker(on, namespace, cluster):
    return on.kube.pods(namespace, f"ray.io/cluster={cluster},ray.io/group=cpu")[0]["metadata"]["name"]


def seventh_beside(worker):
    return f"{worker.rpartition('-')[0]}-6"
