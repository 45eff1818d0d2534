from tests.support.manifests import cluster, group


def test_a_released_cluster_keeps_running_and_is_nobodys(app, raysync):
    manifest = cluster(group(), authOptions={"mode": "token"})
    before = app.up(manifest)
    raysync("release", "ray")

    assert app.record() is None
    app.write().apply("--prune", "--allow-empty", "--app", "default")
    assert "--adopt" in app.write(manifest).apply(expect=1).err
    assert app.uids() == before

    app.apply("--adopt")
    assert app.uids() == before
    assert not app.planned()["changed"]


def test_another_apps_cluster_is_not_released(app, raysync):
    app.up(cluster(), flags=["--app", "prod"])
    assert 'belongs to app "prod"' in raysync("release", "ray", expect=1).err
    assert "has no cluster" in raysync("release", "nothing", expect=1).err
    assert app.record()
