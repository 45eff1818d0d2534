"""Health probes for a Ray container that lacks its own."""

from raysync.document import Json
from raysync.render.pod.params import given_params, ray_port
from raysync.spec.model import HEAD, Template


def default_probes(template: Template) -> Json:
    check = {**_check(template), "timeoutSeconds": 5 if template.group == HEAD else 2}
    probes = {
        "livenessProbe": {**check, "initialDelaySeconds": 30, "periodSeconds": 5, "failureThreshold": 120},
        "readinessProbe": {**check, "periodSeconds": 5, "failureThreshold": 10},
    }
    container = template.pod_spec["containers"][0]
    # With a probe of the user's own, ours may be one that the image cannot pass, and must not hold theirs back.
    if not any(name in container for name in probes):
        # The kubelet checks readiness as soon as this passes, so only start-up pays for the short period.
        # It allows as long as the liveness probe would have.
        eager = _after_waiting_for_agent(check, template)
        probes["startupProbe"] = {**eager, "initialDelaySeconds": 1, "periodSeconds": 1, "failureThreshold": 630}
    return {name: probe for name, probe in probes.items() if name not in container}


def _check(template: Template) -> Json:
    agent = ray_port(template, "dashboard-agent-listen-port")
    if template.body["cluster"].get("httpProbes"):
        return {"httpGet": {"path": "/api/healthz", "port": agent}}
    checks = [_wget(agent, "local_raylet_healthz", 2)]
    if template.group == HEAD and given_params(template).get("include-dashboard", "").lower() != "false":
        checks.append(_wget(ray_port(template, "dashboard-port"), "gcs_healthz", 10))
    return {"exec": {"command": ["bash", "-c", " && ".join(checks)]}}


def _after_waiting_for_agent(check: Json, template: Template) -> Json:
    """Kubernetes has no period under a second, so the command spends that second watching for the agent's port."""
    if "exec" not in check:
        return check
    *shell, script = check["exec"]["command"]
    is_open = f"true <>/dev/tcp/localhost/{ray_port(template, 'dashboard-agent-listen-port')}"
    wait = f"for _ in {{1..8}}; do {is_open} && break; sleep 0.1; done 2>/dev/null"
    return {"exec": {"command": [*shell, f"{wait}; {script}"]}, "timeoutSeconds": check["timeoutSeconds"] + 1}


def _wget(port: int, endpoint: str, seconds: int) -> str:
    return f"wget --tries 1 -T {seconds} -q -O- http://localhost:{port}/api/{endpoint} | grep success"
