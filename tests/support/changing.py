import yaml

from tests.support.cases import case


def pod_writes(proxy, method):
    """The names of the pods that were created or deleted, in order."""
    accepted = (each for each in proxy.writes() if each.status in (200, 201))
    done = [each for each in accepted if (each.resource, each.method) == ("pods", method)]
    return [each.body["metadata"]["name"] if method == "POST" else each.path.rpartition("/")[2] for each in done]


def groups_of(plan):
    return {each["name"]: each for each in plan["clusters"][0]["groups"]}


def memory_of(pod, section="limits"):
    return pod["spec"]["containers"][0]["resources"][section]["memory"]


def words(text):
    return " ".join(text.split())


def setup_of(name, namespace):
    """What a case needs in Kubernetes beforehand, but for its namespace."""
    return [each for each in yaml.safe_load_all(case(name, "setup.yaml", namespace)) if each["kind"] != "Namespace"]
