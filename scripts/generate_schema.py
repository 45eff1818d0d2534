"""Writes raysync/spec/schema/kubernetes.json from the installed `kubernetes` package's models.

Importing those models takes about a second, so raysync reads this table instead. Run it after upgrading the package.
Each model maps its fields to a type: a scalar, another model, `[]item` or `{}value`. A trailing `!` means required.
"""

import json
import re
from pathlib import Path

from kubernetes.client import models

TABLE = Path(__file__).parent.parent / "raysync" / "spec" / "schema" / "kubernetes.json"
ROOTS = ("V1PodTemplateSpec", "V1Service", "V1IngressTLS", "V1NetworkPolicyIngressRule", "V1NetworkPolicyEgressRule")
SCALARS = {"str": "string", "int": "integer", "bool": "boolean", "datetime": "string", "object": "any"}
# The models call a quantity a string, and a port's name or number an object.
OVERRIDES = {
    "EmptyDirVolumeSource.sizeLimit": "quantity",
    "HTTPGetAction.port": "port",
    "NetworkPolicyPort.port": "port",
    "ObjectMeta.managedFields": "any",
    "PodSpec.overhead": "{}quantity",
    "ResourceFieldSelector.divisor": "quantity",
    "ResourceRequirements.limits": "{}quantity",
    "ResourceRequirements.requests": "{}quantity",
    "Service.status": "any",
    "ServicePort.targetPort": "port",
    "TCPSocketAction.port": "port",
    "VolumeResourceRequirements.limits": "{}quantity",
    "VolumeResourceRequirements.requests": "{}quantity",
}


def describe(python_type: str, table: dict[str, dict[str, str]]) -> str:
    if match := re.fullmatch(r"[Ll]ist\[(.+)\]", python_type):
        return "[]" + describe(match[1], table)
    if match := re.fullmatch(r"[Dd]ict[\[(]str, (.+)[\])]", python_type):
        return "{}" + describe(match[1], table)
    if python_type in SCALARS:
        return SCALARS[python_type]
    name = re.sub(r"^(Core)?V1", "", python_type)
    if name not in table:
        fields = table[name] = {}
        model = getattr(models, python_type)
        for attribute, field_type in model.openapi_types.items():
            field = model.attribute_map[attribute]
            info = model.model_fields.get(attribute)
            required = "!" if info and info.is_required() else ""
            fields[field] = (OVERRIDES.get(f"{name}.{field}") or describe(field_type, table)) + required
    return name


def main() -> None:
    table: dict[str, dict[str, str]] = {}
    for root in ROOTS:
        describe(root, table)
    lines = [f"{json.dumps(name)}: {json.dumps(table[name], sort_keys=True)}" for name in sorted(table)]
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
