"""GCS fault tolerance: the head keeps its state in Redis, and workers wait for a new head."""

from raysync.render.identity import Identity
from raysync.render.pod.addition import Addition
from raysync.render.pod.env import variables
from raysync.render.pod.params import given_params
from raysync.spec.model import HEAD, Template

_ENABLED = "ray.io/ft-enabled"
_CREDENTIALS = (
    ("redisUsername", "REDIS_USERNAME", "redis-username"),
    ("redisPassword", "REDIS_PASSWORD", "redis-password"),
)


def fault_tolerance(identity: Identity, template: Template) -> Addition:
    options = template.body["cluster"].get("faultTolerance")
    if template.group != HEAD:
        # Ray's own 60 seconds are too few for a head to be scheduled and pulled again.
        return Addition(env=variables({"RAY_gcs_rpc_server_reconnect_timeout_s": "600"} if options else {}))
    if not options:
        return Addition(annotations={_ENABLED: "false"})

    storage = options.get("externalStorageNamespace") or identity.cluster_id
    env = variables({"RAY_external_storage_namespace": storage})
    params = {}
    if "redisAddress" in options:
        env += variables({"RAY_REDIS_ADDRESS": options["redisAddress"]})
    for option, variable, param in _CREDENTIALS:
        if option in options:
            env.append({"name": variable, **options[option]})
            params[param] = f"${variable}"
    password = given_params(template).get("redis-password", "")
    if options.get("legacy") and password and "$" not in password:
        env += variables({"REDIS_PASSWORD": password})
    return Addition(env, params, {_ENABLED: "true", "ray.io/external-storage-namespace": storage})
