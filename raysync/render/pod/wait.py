"""The init container that holds a worker back until the head's GCS accepts connections.

Its log is read to tell why a worker waits, so the phrases in the script must not change.
"""

from raysync.document import Json
from raysync.render.pod.command import own_command, starts_ray_itself
from raysync.render.pod.shell import BASH, verbatim
from raysync.spec.model import Template

NAME = "wait-gcs-ready"

# Every worker carries this text, so its explanation is here instead:
# - Only bash builtins are used. `read -t` on a pipe that nobody writes to stands in for sleep.
# - Attempts overlap. One that hangs delays no other, and a slow resolver still gets five seconds.
# - After two minutes the head is evidently not close, and a large fleet should go easier on DNS.
# - Process 1 ignores a signal that it has no handler for, hence the trap.
_WAIT = r"""export LC_ALL=C
host=$1 port=$2 last= logged=0
trap 'exit 143' TERM INT
attempt() {
  exec 3< <(exec 2>&1; : <>"/dev/tcp/$host/$port" && echo connected)
  read -r -t 5 -u 3 result || { kill -9 $!; result='timed out'; }
  echo "$result"
}
poll() {
  exec 4<> <(:)
  while :; do
    attempt &
    if ((SECONDS < 120)); then read -t 0.25 -u 4; else read -t 0.9 -u 4; fi
  done
}
exec 5< <(poll 2>/dev/null)
trap "kill $! 2>/dev/null" EXIT
while read -r -u 5 result; do
  case $result in
    connected) echo "GCS at ${host%.}:$port is ready after ${SECONDS}s"; exit 0 ;;
    *refused) why='connection refused' ;;
    *'timed out') why='timed out' ;;
    *"$host: "*) why='name does not resolve' ;;
    *) why="cannot connect (${result##*: })" ;;
  esac
  if [[ $why != "$last" ]] || ((SECONDS - logged >= 15)); then
    echo "waiting for GCS at ${host%.}:$port after ${SECONDS}s: $why"
    last=$why logged=$SECONDS
  fi
done
exit 1
"""
_REQUIRE_RAY = 'type ray &>/dev/null || { echo "ray is not on the PATH: $PATH"; exit 127; }\n'
_INHERITED = ("image", "imagePullPolicy", "workingDir", "env", "envFrom", "volumeMounts", "securityContext")


def wait_container(template: Template, host: str, port: str) -> Json:
    ray = template.pod_spec["containers"][0]
    script = _REQUIRE_RAY + _WAIT if _needs_ray_on_path(template) else _WAIT
    # The final dot spares DNS a query for each search domain on each attempt, but /etc/hosts would not match it.
    name = host if template.pod_spec.get("hostAliases") else f"{host}."
    container = {
        "name": NAME,
        **{field: ray[field] for field in _INHERITED if field in ray},
        "command": list(BASH),
        "args": [verbatim(script), NAME, name, port],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    # A pod is charged the larger of an init container's and its containers' figures, so equal ones cost nothing, keep
    # the QoS class, and fare the same under any quota or LimitRange.
    if resources := {kind: amounts for kind, amounts in ray.get("resources", {}).items() if kind != "claims"}:
        container["resources"] = resources
    return container


def _needs_ray_on_path(template: Template) -> bool:
    """Whether nothing could provide `ray` between this container and the Ray container's `ray start`."""
    ray, *sidecars = template.pod_spec["containers"]
    sidecars += [each for each in template.pod_spec.get("initContainers", ()) if each.get("restartPolicy") == "Always"]
    return not (
        own_command(ray)
        or starts_ray_itself(template)
        or "postStart" in ray.get("lifecycle", {})
        or (sidecars and ray.get("volumeMounts"))
    )
