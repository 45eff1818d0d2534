from tests.support.proxy import Drop
from tests.support.waiting import eventually


def create_by_hand(kube, manifest, namespace):
    """As somebody without raysync must write it for a CRD before 1.4, which requires rayStartParams."""
    groups = [{"rayStartParams": {}, **each} for each in manifest["spec"]["workerGroupSpecs"]]
    kube.create(manifest | {"spec": manifest["spec"] | {"workerGroupSpecs": groups}}, namespace)


def live(app, name="ray"):
    return app.kube.get("rayclusters", name, app.namespace)


def named(app, name="ray"):
    groups = live(app, name)["spec"]["workerGroupSpecs"]
    return [pod for each in groups for pod in each.get("scaleStrategy", {}).get("workersToDelete", ())]


def lost(app, before):
    return sorted(name for name, _ in before.items() - app.uids().items())


def is_write(request, *resources):
    return request.method != "GET" and request.resource in resources and "dryRun" not in request.query


def killed_after(app, proxy, is_last, *flags):
    """Runs an apply of which nothing arrives after the request that `is_last`. False if it ended before that."""
    others, last = proxy.intercept, []

    def intercept(request):
        if last:
            return Drop()
        if is_last(request):
            last.append(request)
        return others(request) if others else None

    proxy.intercept = intercept
    run = app.raysync.start(app.words("apply", "--yes", *flags))
    eventually(lambda: (last and last[0].status) or not run.running, timeout=90)
    if not last:
        run.wait()
    run.kill()
    proxy.intercept = others
    # The next run need not wait for it to expire.
    app.kube.delete("leases", "raysync-default", app.namespace)
    return bool(last)
