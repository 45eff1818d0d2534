"""A list of pods that wrongly lacks a running head must neither be acted on nor keep sync from acting."""

from tests.support.manifests import cluster, group
from tests.support.proxy import Reply
from tests.support.sync import logged


def test_sync_lists_the_pods_again_when_its_lists_lacked_a_running_head(app, sync, proxy, kube):
    before = app.up(cluster(group(replicas=1)))
    sync.push(cluster(group(replicas=2)))

    def without_pods(request):
        is_list_of_all = request.query.get("labelSelector") == "ray.io/cluster" and "watch" not in request.query
        if request.resource == "pods" and is_list_of_all:
            # The version is current, so no watch will bring the missing pods.
            return Reply(200, kube.request("GET", request.path) | {"items": []})
        return None

    proxy.intercept = without_pods
    replica = sync.start()
    logged(replica, "was missing from the list of pods")
    app.wait_ready(3)
    assert before.items() < app.uids().items()
