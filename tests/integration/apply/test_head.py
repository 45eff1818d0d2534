"""Changes that need a new head."""

from tests.support.changing import memory_of
from tests.support.manifests import cluster, group, head
from tests.support.waiting import eventually

BIGGER = head(memory="2Gi")
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}


def test_a_blocked_cluster_names_its_jobs_still_scales_and_holds_up_no_other(app, ray):
    app.up(cluster(group("a")), cluster(group("b"), name="other"))
    kept = app.uids("a") | app.uids("headgroup")
    ray.jobs = ["train-7"]

    app.write(cluster(group("a", 3, memory="2Gi"), head=BIGGER), cluster(group("b", memory="2Gi"), name="other"))
    assert "ends 1 running job (train-7: python train.py)" in app.apply(expect=1).err
    assert kept.items() < app.uids().items()
    assert [list(map(memory_of, app.pods(name))) for name in "ab"] == [["1Gi"] * 3, ["2Gi"] * 2]


def test_when_idle_replaces_the_head_once_the_job_has_ended(app, ray, raysync, proxy):
    before = app.up(cluster(group()))
    ray.jobs = ["train-7"]

    app.write(cluster(group(), head=BIGGER, annotations={"raysync.dev/replace-head": "when-idle"}))
    run = raysync.start(app.words("apply", "--yes", "--wait"))
    eventually(lambda: sum(each.path.endswith("/api/jobs/") for each in proxy.requests) > 2)
    assert app.uids() == before
    ray.jobs = []
    assert "waits until Ray confirms that no job runs" in run.wait().out
    assert not set(before.values()) & set(app.uids().values())
    assert len(app.pods()) == 3


def test_fault_tolerant_workers_outlive_their_head_unless_ray_changes(app):
    app.up(cluster(group(), **REDIS))
    workers = app.uids("workers")

    app.up(cluster(group(), head=BIGGER, **REDIS), flags=["--replace-head"])
    assert (app.uids("workers"), memory_of(app.pods("headgroup")[0])) == (workers, "2Gi")

    newer = "rayproject/ray:2.52.1"
    app.write(cluster(group(image=newer), head=head(image=newer), **REDIS))
    assert "at once: Ray changes from 2.52.0 to 2.52.1" in app.apply("--replace-head", "--wait").out
    assert not workers.items() & app.uids().items()


def test_a_head_that_never_started_needs_no_consent(app):
    app.write(cluster(group(), head=head(nodeSelector={"pool": "none"}))).apply()
    assert "no consent is needed" in app.write(cluster(group())).apply("--wait").out
    assert len(app.pods()) == 3
