"""The ports of the Ray container and of the head Service."""

from raysync.document import Json
from raysync.render.pod.params import given_params, ray_port
from raysync.spec.model import Template

_PARAMS = {
    "gcs-server": "port",
    "dashboard": "dashboard-port",
    "client": "ray-client-server-port",
    "metrics": "metrics-export-port",
}
_SERVE_PORT = 8000


def container_ports(template: Template) -> list[Json]:
    """The container's own, with one named `metrics`, which is how Prometheus is told what to scrape."""
    ports = _declared(template)
    if any(port.get("name") == "metrics" for port in ports):
        return ports
    metrics = ray_port(template, "metrics-export-port")
    for index, port in enumerate(ports):
        if port["containerPort"] == metrics and "name" not in port:
            return [*ports[:index], {**port, "name": "metrics"}, *ports[index + 1 :]]
    return [*ports, {"name": "metrics", "containerPort": metrics}]


def service_ports(head: Template, own: list[Json], *, external: bool) -> list[Json]:
    """`headService`'s own ports, then the head container's, then Ray's; no number or name twice."""
    standard = {name: ray_port(head, param) for name, param in _PARAMS.items()} | {"serve": _SERVE_PORT}
    declared = _declared(head)
    wanted = [*own, *(_service_port(port) for port in declared)]

    names = {port.get("name") for port in wanted}
    configured = given_params(head)
    for name, number in standard.items():
        # The dashboard and the client port run any code sent to them. A user who listed the ports of a Service that
        # is reachable from outside does not get more of those by surprise.
        withheld = external and declared and name != "metrics"
        replaced = name in names and _PARAMS.get(name) not in configured
        if name == "gcs-server" or not (withheld or replaced):
            wanted.append({"name": name, "port": number, "appProtocol": "tcp"})

    usual = {number: name for name, number in standard.items() if name not in names}
    ports: dict[tuple[int, str], Json] = {}
    taken: set[str] = set()
    for port in wanted:
        number, protocol = port["port"], port.get("protocol", "TCP")
        if (number, protocol) not in ports:
            choices = (port.get("name"), usual.get(number), f"{number}-port", f"{number}-{protocol.lower()}-port")
            name = next((choice for choice in choices if choice and choice not in taken), f"port-{len(ports)}")
            taken.add(name)
            ports[number, protocol] = {**port, "name": name}
    return sorted(ports.values(), key=lambda port: port["name"])


def _declared(template: Template) -> list[Json]:
    return list(template.pod_spec["containers"][0].get("ports", ()))


def _service_port(port: Json) -> Json:
    protocol = port.get("protocol", "TCP")
    transport = {"appProtocol": "tcp"} if protocol == "TCP" else {"protocol": protocol}
    return {"name": port.get("name"), "port": port["containerPort"], **transport}
