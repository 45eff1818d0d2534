"""JSON Schemas for editors, made from the tables that validation uses.

They check shapes only, so `validate` refuses more than they do.
"""

from raysync.document import Json
from raysync.spec import annotations as keys
from raysync.spec.canonical_form import KIND
from raysync.spec.kinds import SWITCHABLE
from raysync.spec.quantity import QUANTITY
from raysync.spec.roles import API_VERSIONS
from raysync.spec.schema.fields import Field, models
from raysync.spec.schema.settings import SETTINGS

# The draft that every version of yaml-language-server reads.
_DRAFT = "http://json-schema.org/draft-07/schema#"
# An editor sees a file before `substitute` has filled it, so any scalar may still be text with a placeholder.
_PLACEHOLDER = r"\$\{"
_PLAIN_TYPES = {"string": ["string"], "text": ["string", "number", "boolean"], "port": ["integer", "string"]}


def config_schema() -> Json:
    return {"$schema": _DRAFT, "title": "raysync.yaml", **SETTINGS}


def manifests_schema() -> Json:
    kinds = (KIND, *SWITCHABLE)
    definitions = _definitions(kinds)
    for kind in kinds:
        own_annotations = _annotations(keys.KNOWN if kind == KIND else keys.OF_WORKLOADS)
        definitions[kind]["properties"] |= {
            "apiVersion": {"enum": list(API_VERSIONS)},
            "metadata": {"allOf": [_reference("ObjectMeta"), {"properties": {"annotations": own_annotations}}]},
        }
    return {
        "$schema": _DRAFT,
        "title": "raysync manifests",
        "properties": {"kind": {"examples": list(kinds)}},
        "allOf": [{"if": _is_checked_as(kind), "then": _reference(kind)} for kind in kinds],
        "$defs": dict(sorted(definitions.items())),
    }


def _is_checked_as(kind: str) -> Json:
    """A schema cannot read the names in the annotation that allows unknown fields, so such a manifest passes."""
    allows_unknown_fields = _having(metadata=_having(annotations=_having(**{keys.ALLOW_UNKNOWN: {}})))
    return {**_having(apiVersion={"pattern": r"^ray\.io/"}, kind={"const": kind}), "not": allows_unknown_fields}


def _having(**fields: Json) -> Json:
    return {"type": "object", "required": list(fields), "properties": fields}


def _annotations(checked: tuple[str, ...]) -> Json:
    values = {key: _one_of(keys.CHOICES[key]) for key in keys.CHOICES}
    for key in (keys.MAX_UNAVAILABLE, keys.MAX_SURGE):
        values[key] = {"pattern": f"^(?:{keys.BATCH_SIZE.pattern}|{'|'.join(keys.ZERO)})$|{_PLACEHOLDER}"}
    tolerated = sorted(key for key in keys.TOOL_MARKS if key.startswith(keys.PREFIX))
    return {
        "properties": {key: values.get(key, {}) for key in checked},
        "propertyNames": {"if": {"pattern": r"^raysync\."}, "then": {"enum": [*keys.KNOWN, *tolerated]}},
    }


def _definitions(kinds: tuple[str, ...]) -> dict[str, Json]:
    """Those of the kinds, and of every type that they lead to."""
    definitions: dict[str, Json] = {}
    waiting = list(kinds)
    while waiting:
        name = waiting.pop()
        if name in definitions or name in (*_PLAIN_TYPES, "any", "ignored"):
            continue
        if name in models():
            definitions[name] = _model(name)
            waiting += (field.type.lstrip("[]{}") for field in models()[name].fields.values())
        else:
            definitions[name] = _scalar(name)
    return definitions


def _model(name: str) -> Json:
    fields, required = models()[name]
    properties = {key: _field(field) for key, field in fields.items()}
    schema = {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
    return {**schema, "required": list(required)} if required else schema


def _field(field: Field) -> Json:
    return _one_of((*field.choices, "")) if field.choices else _of_type(field.type)


def _of_type(kind: str) -> Json:
    """Null fits every type, since a key without a value counts as absent."""
    if kind in ("any", "ignored"):
        return {}
    if kind.startswith("[]"):
        return {"type": ["array", "null"], "items": _of_type(kind[2:])}
    if kind.startswith("{}"):
        return {"type": ["object", "null"], "additionalProperties": _of_type(kind[2:])}
    return {"type": [*_PLAIN_TYPES[kind], "null"]} if kind in _PLAIN_TYPES else _reference(kind)


def _scalar(kind: str) -> Json:
    """A pattern binds only strings. yaml-language-server shows `patternErrorMessage` in place of the pattern."""
    if kind == "quantity":
        json_type, pattern, message = "number", f"^{QUANTITY.pattern}$|{_PLACEHOLDER}", "Write it like 500m or 4Gi."
    else:
        json_type, pattern, message = kind, _PLACEHOLDER, f'Expected "{kind}", without quotes.'
    return {"type": [json_type, "string", "null"], "pattern": pattern, "patternErrorMessage": message}


def _one_of(choices: tuple[str, ...]) -> Json:
    return {"anyOf": [{"enum": [*choices, None]}, {"type": "string", "pattern": _PLACEHOLDER}]}


def _reference(name: str) -> Json:
    return {"$ref": f"#/$defs/{name}"}
