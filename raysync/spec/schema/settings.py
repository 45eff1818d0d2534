"""Every key that a raysync.yaml may hold, as JSON Schema. The file's readers take their lists of keys from here."""

from raysync.document import Json
from raysync.spec.kinds import KINDS_KEY, SWITCHABLE
from raysync.spec.switches import PRUNE_COMPANIONS_KEY

RELEASES_KEY = "releases"
PIN_KEY = "kubernetes"
SUBSTITUTE_KEY = "substitute"
RESTART_KEY = "restartOnConfig"

UID_PATTERN = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
PLACEHOLDER_NAME_PATTERN = r"[A-Za-z_]\w*"


def _mapping(fields: Json, *required: str) -> Json:
    mapping = {"type": "object", "properties": fields, "additionalProperties": False}
    return {**mapping, "required": list(required)} if required else mapping


def _optional_text(description: str) -> Json:
    return {"type": ["string", "null"], "description": description}


PIN_FIELDS: Json = {
    "uid": {"type": "string", "pattern": f"^{UID_PATTERN}$", "description": "The UID of the namespace."},
    "namespace": {"type": "string", "description": "The namespace whose UID is compared. By default kube-system."},
}
RELEASE_TEXT_FIELDS: Json = {
    "name": {"type": "string", "description": "The name of the release."},
    "namespace": _optional_text("The namespace of the release."),
    "chart": _optional_text("./FOLDER, a name in the repository, or oci://HOST/PATH/NAME. By default ray-cluster."),
    "repository": _optional_text("The address of the chart's repository."),
    "version": _optional_text("One exact version of the chart."),
}
RELEASE_FIELDS: Json = {
    **RELEASE_TEXT_FIELDS,
    "values": {
        "type": ["array", "string", "null"],
        "items": {"type": ["string", "object"]},
        "description": "Paths of values files, or mappings of values. Later ones win.",
    },
}
SWITCH_FIELDS: Json = {
    RESTART_KEY: {"type": "boolean", "description": "Replace pods when a ConfigMap or Secret that they use changes."},
    PRUNE_COMPANIONS_KEY: {"type": "boolean", "description": "Delete companions that have left the source."},
}
# These hold for the files in the folder of the raysync.yaml and below.
SCOPED_FIELDS: Json = {
    SUBSTITUTE_KEY: {
        "type": "object",
        "propertyNames": {"pattern": f"^{PLACEHOLDER_NAME_PATTERN}$"},
        "additionalProperties": {"type": ["string", "number", "boolean"]},
        "description": "The values of ${NAME} placeholders.",
    },
    **SWITCH_FIELDS,
}
FIELDS: Json = {
    RELEASES_KEY: {"type": "array", "items": _mapping(RELEASE_FIELDS, "name"), "description": "Helm releases."},
    PIN_KEY: {**_mapping(PIN_FIELDS, "uid"), "description": "Pins the source to one Kubernetes cluster."},
    KINDS_KEY: {
        "type": "array",
        "items": {"type": "string", "examples": list(SWITCHABLE)},
        "description": "More kinds for raysync to manage.",
    },
    **SCOPED_FIELDS,
}
SETTINGS = _mapping(FIELDS)
