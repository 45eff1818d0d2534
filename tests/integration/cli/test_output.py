import base64

import yaml

from tests.support.manifests import as_yaml, cluster, group


def with_env(**variables):
    workers = group()
    workers["template"]["spec"]["containers"][0]["env"] = [{"name": k, "value": v} for k, v in variables.items()]
    return cluster(workers)


def secret(**data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "creds"}, "stringData": data}


def test_the_plan_names_the_field_and_its_effect_on_every_group(app):
    app.up(cluster(group("cpu", 3), group("gpu", 4)))
    app.write(cluster(group("cpu", 3), group("gpu", 4, memory="2Gi")))

    lines = [" ".join(line.split()) for line in app.plan().out.splitlines()]
    assert "group gpu: containers[ray-worker].resources.limits.memory 1Gi -> 2Gi" in lines
    assert {"head 1 kept", "cpu 3 kept", "gpu 4 replaced, 1 at a time"} <= set(lines)
    assert lines[-1] == "Pods: 4 to replace, 4 kept. 1 cluster to update."

    plan = app.planned()
    assert (plan["formatVersion"], plan["pods"]) == (1, {"create": 0, "replace": 4, "delete": 0, "keep": 4})
    assert set(plan["clusters"][0]["groups"][2]["replace"]) == set(app.uids("gpu"))


def test_secrets_stay_out_of_every_form_of_the_plan(app):
    app.up(with_env(DB_PASSWORD="hunter1", URL="https://me:hunter2@db"), secret(key="hunter3"))
    app.write(with_env(DB_PASSWORD="hunter4", URL="https://me:hunter5@db", API_TOKEN="hunter6"), secret(key="hunter7"))
    for form in ("text", "json", "markdown"):
        result = app.plan("-o", form)
        assert "DB_PASSWORD" in result.out
        assert "data.key" in result.out
        assert "hunter" not in result.out + result.err
        assert base64.b64encode(b"hunter").decode() not in result.out


def test_a_users_text_cannot_leave_the_markdown_fence_or_steer_a_terminal(app):
    app.up(with_env(NOTE="a"))
    app.write(with_env(NOTE="\n````\n# Heading <b>\x1b[31m"))

    lines = app.plan("-o", "markdown").out.splitlines()
    assert (lines[4], lines[-1]) == ("`````text", "`````")
    assert "\x1b" not in app.plan().out


def test_companions_are_applied_before_any_pod_and_never_pruned(app, kube, namespace, proxy):
    app.up(cluster(group()), secret(a="1", b="2"))
    inventory, companion = proxy.writes()[:2]
    assert inventory.body["metadata"]["name"].endswith("-inventory")
    assert companion.path.endswith("/secrets/creds")

    app.write(cluster(group()), secret(a="1")).apply()
    assert list(kube.get("secrets", "creds", namespace)["data"]) == ["a"]
    assert not app.planned()["changed"]

    app.write(cluster(group())).apply("--prune", "--app", "default")
    assert kube.get("secrets", "creds", namespace)


def test_options_are_also_variables(app, raysync):
    app.write(cluster(group()))
    plan = raysync("plan", env={"RAYSYNC_SOURCE": app.file, "RAYSYNC_APP": "prod", "RAYSYNC_OUTPUT": "json"}).json
    assert plan["app"] == "prod"


def test_render_prints_objects_in_the_order_of_creation(offline_raysync):
    objects = yaml.safe_load_all(offline_raysync("render", "-", input=as_yaml(cluster(group()))).out)
    assert [each["kind"] for each in objects] == ["Service", "Pod", "Pod", "Pod"]


def test_rendered_rayclusters_render_the_same_again(offline_raysync):
    text = as_yaml(with_env(A="one", B="two", C="three"))
    text = text.replace("one", '"y"').replace("two", '"1e3"').replace("three", '"089"')
    once = offline_raysync("render", "-", "--driver", "kuberay", input=text).out
    assert offline_raysync("render", "-", "--driver", "kuberay", input=once).out == once
    assert 'value: "y"' in once
