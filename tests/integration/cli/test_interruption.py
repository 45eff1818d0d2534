import signal

from tests.support.manifests import cluster, group
from tests.support.waiting import eventually


def test_an_interrupted_apply_says_how_to_finish_and_frees_the_lease(app, raysync, kube, namespace):
    app.write(cluster(group(fault="not-ready")))
    applying = raysync.start(app.words("apply", "--yes", "--wait"))
    eventually(lambda: "created the head" in applying.err)
    applying.send_signal(signal.SIGTERM)

    assert "Apply again to finish" in applying.wait(expect=1).err
    assert not kube.get("leases", "raysync-default", namespace)["spec"].get("holderIdentity")
