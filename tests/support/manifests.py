"""Small RayClusters for tests."""

import yaml

IMAGE = "rayproject/ray:2.52.0"


def template(name, memory="1Gi", image=IMAGE, fault=None, annotations=None, **spec):
    container = {"name": name, "image": image, "resources": {"limits": {"cpu": "1", "memory": memory}}}
    annotations = {**(annotations or {}), **({"sandbox.raysync.dev/fault": fault} if fault else {})}
    return {"metadata": {"annotations": annotations}, "spec": {"containers": [container], **spec}}


def head(**pod):
    return {"rayStartParams": {"num-cpus": "0"}, "template": template("ray-head", **pod)}


def group(name="workers", replicas=2, fields=None, **pod):
    return {"groupName": name, "replicas": replicas, "template": template("ray-worker", **pod), **(fields or {})}


def cluster(*groups, name="ray", namespace=None, head=head(), annotations=None, labels=None, **spec):  # noqa: B008
    metadata = {"name": name, "namespace": namespace, "annotations": annotations, "labels": labels}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {key: value for key, value in metadata.items() if value},
        "spec": {"rayVersion": "2.52.0", "headGroupSpec": head, "workerGroupSpecs": list(groups), **spec},
    }


def as_yaml(*documents):
    return yaml.safe_dump_all(documents)
