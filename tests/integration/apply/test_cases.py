"""The cases in tests/cases that edit a running cluster. Each one's expect.md says what has to hold."""

from tests.support.cases import case
from tests.support.changing import groups_of, memory_of, pod_writes, words
from tests.support.kube import is_ready
from tests.support.waiting import eventually

SLOW_TO_END = {"metadata": {"finalizers": ["example.com/hold"]}}
FREE_TO_END = {"metadata": {"finalizers": None}}


def test_worker_resources(app, edit, proxy):
    before, etl = edit("worker-resources"), sorted(app.uids("etl"))
    shown = words(app.plan().out)
    assert "group etl: containers[ray-worker].resources.limits.memory 1Gi -> 2Gi" in shown
    assert f"etl 3 replaced, 1 at a time; all idle replace: {', '.join(etl)}" in shown

    assert "3 pods created, 3 deleted" in app.apply().out
    assert sorted(pod_writes(proxy, "DELETE")) == etl
    assert {name for name, _ in before.items() - app.uids().items()} == set(etl)
    assert [(memory_of(pod), memory_of(pod, "requests"), is_ready(pod)) for pod in app.pods("etl")] == [
        ("2Gi", "2Gi", True)
    ] * 3
    proxy.clear()
    assert "No changes" in app.apply().out
    assert proxy.writes() == []


def test_remove_group(app, edit):
    before, backfill = edit("remove-group"), sorted(app.uids("backfill"))
    assert f"backfill 2 deleted; all idle delete: {', '.join(backfill)}" in words(app.plan().out)

    assert "0 pods created, 2 deleted" in app.apply().out
    assert app.uids() == {name: uid for name, uid in before.items() if name not in backfill}


def test_head_change(app, edit, raysync, kube, namespace, proxy):
    before, (old_head,) = edit("head-change"), app.uids("headgroup")
    assert "blocked: this replaces the head and all workers; no job is running. Pass --replace-head." in app.plan().out
    assert "--replace-head" in app.apply(expect=1).err
    assert app.uids() == before

    kube.patch("pods", old_head, namespace, SLOW_TO_END)
    run = raysync.start(app.words("apply", "--yes", "--wait", "--replace-head"))
    eventually(lambda: "still terminating" in run.err)
    assert (app.pods(), pod_writes(proxy, "POST")) == ([], [])
    kube.patch("pods", old_head, namespace, FREE_TO_END)
    assert "all workers are replaced with the head" in run.wait().out

    assert [memory_of(pod) for pod in app.pods("headgroup")] == ["4Gi"]
    assert len(app.pods()) == 3
    assert not app.planned()["changed"]


def test_scale_down_one(app, edit, kube, namespace, proxy):
    before = edit("scale-down-one")
    (name,) = groups_of(app.planned())["workers"]["delete"]
    kube.patch("pods", name, namespace, SLOW_TO_END)

    assert "0 pods created, 1 deleted" in app.apply().out
    assert "deletionTimestamp" in kube.get("pods", name, namespace)["metadata"]
    assert "No changes" in app.apply().out
    kube.patch("pods", name, namespace, FREE_TO_END)
    assert (pod_writes(proxy, "DELETE"), pod_writes(proxy, "POST")) == ([name], [])
    assert app.uids() == {key: uid for key, uid in before.items() if key != name}


def test_cosmetic_noop(app, edit, proxy):
    before = edit("cosmetic-noop")
    assert "--replace-head" not in app.plan("--detailed-exitcode", expect=0).out
    app.apply()
    assert proxy.writes() == []
    assert (app.uids(), len(before)) == (before, 4)


def test_prune_empty(app, edit, raysync, kube, namespace, proxy):
    ours = ("--app", "prod")
    others = app.up(case("scale-down-one", "after.yaml", namespace), flags=("--app", "staging"))
    before = edit("prune-empty", *ours)

    for flags in ((), ("--allow-empty",)):
        assert app.apply(*ours, *flags).out.count("Pass --prune") == 2
    assert "the source is empty" in (refusal := app.apply(*ours, "--prune", expect=1).err)
    assert "--allow-empty" in refusal
    both = (*ours, "--prune", "--allow-empty")
    raysync("apply", app.file.with_name("missing.yaml"), "--yes", *both, expect=1)
    app.write("kind: [").apply(*both, expect=1)
    assert app.uids() == before
    assert not any(each.method == "DELETE" for each in proxy.writes())

    assert "0 pods created, 4 deleted" in app.write(case("prune-empty", "after.yaml")).apply(*both).out
    assert app.uids() == others
    assert len(kube.list("services", namespace)) == 1
    assert (app.record("search"), app.record("ranking")) == (None, None)


def test_version_skew_stops_the_roll(app, edit, raysync):
    before = edit("version-skew")
    checked = raysync("validate", app.file)
    for text in (checked.out + checked.err, app.plan().out):
        (warning,) = (line for line in text.splitlines() if "warning:" in line and "weaker" not in line)
        assert all(word in warning for word in ("workers", "2.52.0", "2.53.0"))

    assert "CrashLoopBackOff" in app.apply("--timeout", "3s", expect=1).err
    assert len(before.items() - app.uids().items()) == 1


def test_version_skew_workers_do_not_roll_ahead_of_a_blocked_head(app, edit):
    before = edit("version-skew")
    app.write(app.file.read_text().replace("2.52.0", "2.53.0"))
    assert "--replace-head" in app.apply(expect=1).err
    assert app.uids() == before
