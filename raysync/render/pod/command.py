"""What the Ray container runs."""

from raysync.document import Json
from raysync.render.pod.shell import BASH, verbatim, word
from raysync.spec.model import Template

OVERWRITE_ANNOTATION = "ray.io/overwrite-container-cmd"

# Where the hard limit is lower, take what there is. `|| :` holds even after a user's `set -e`.
_RAISE_FILE_LIMIT = 'ulimit -n "${RAY_START_ULIMIT_OPEN_FILES:-65536}" 2>/dev/null || ulimit -Sn hard || :'


def own_command(container: Json) -> str:
    return " ".join([*container.get("command", ()), *container.get("args", ())])


def starts_ray_itself(template: Template) -> bool:
    annotations = template.body["template"].get("metadata", {}).get("annotations", {})
    return (
        bool(template.body["cluster"].get("overwriteCommand"))
        or annotations.get(OVERWRITE_ANNOTATION, "").lower() == "true"
        or "ray start" in own_command(template.pod_spec["containers"][0])
    )


def start_command(container: Json, arguments: list[str], setup: list[str]) -> Json:
    """The container's own command, then Ray in the shell's place, so that SIGTERM reaches it."""
    # Lines, not `&&`: the user's part may end in a comment, a newline or `&`.
    lines = [own_command(container), *setup, _RAISE_FILE_LIMIT, verbatim(f"exec {_ray_start(arguments)}")]
    return {"command": list(BASH), "args": ["\n".join(filter(None, lines))]}


def start_variables(arguments: list[str]) -> dict[str, str]:
    """For containers that start Ray themselves, as `$KUBERAY_GEN_RAY_START_CMD`."""
    line = _ray_start(arguments)
    if all(word(argument) == argument for argument in arguments):
        return {"KUBERAY_GEN_RAY_START_CMD": line}
    # An unquoted variable is split at spaces, and the quotes and variables in it mean nothing. So it names a second
    # shell that reads the real line. This spelling has the same effect when it is passed to `eval` instead.
    return {
        "RAYSYNC_RAY_START": verbatim(f"exec {line}"),
        "KUBERAY_GEN_RAY_START_CMD": '/bin/bash -c /bin/bash<<<"$RAYSYNC_RAY_START"',
    }


def _ray_start(arguments: list[str]) -> str:
    return " ".join(["ray", "start", *map(word, arguments)])
