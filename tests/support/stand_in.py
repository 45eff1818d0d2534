"""What KubeRay does with a RayCluster, as far as raysync depends on it, its faults included.

It rolls nothing, leaves a removed group's pods, never updates the Service, counts terminating pods as replicas,
deletes whatever workersToDelete names, and otherwise picks its victims blindly.
Before 1.6 it knows nothing of replicas, and before 1.4 it shortens the head Service's name.
"""

import hashlib
import itertools
import json
import secrets

from tests.support.stand_in_made_once import make_missing, shortened

NEWEST = (1, 7)
RECREATE_HASH = "ray.io/upgrade-strategy-recreate-hash"
NAME = "app.kubernetes.io/name"
PORTS = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "serve": 8000}


def random_suffix():
    return secrets.token_hex(3)


def reconcile(kube, cluster, new_suffix=random_suffix, release=NEWEST):
    metadata, spec = cluster["metadata"], cluster["spec"]
    name, namespace = metadata["name"], metadata["namespace"]
    if "deletionTimestamp" in metadata:
        return
    if spec.get("authOptions", {}).get("mode") == "token" and not kube.get("secrets", name, namespace):
        token = {"metadata": {"name": name}, "stringData": {"auth_token": secrets.token_hex(8)}}
        kube.create({"apiVersion": "v1", "kind": "Secret", **token}, namespace)
    head_service = service(cluster)
    if release < (1, 4):
        head_service["metadata"]["name"] = shortened(head_service["metadata"]["name"])
    make_missing(kube, cluster, owned_by(cluster), head_service["metadata"]["name"])
    if not kube.list("services", namespace, f"ray.io/cluster={name},ray.io/node-type=head"):
        kube.create(head_service, namespace)
    pods = kube.list("pods", namespace, f"ray.io/cluster={name}")
    heads = [pod for pod in pods if label(pod, "node-type") == "head"]
    state = cluster.get("status", {}).get("state")
    # Leaving the field out does not resume a cluster.
    suspended = spec.get("suspend", state == "suspended")
    if state != (wanted := "suspended" if suspended else "ready"):
        kube.patch("rayclusters", name, namespace, {"status": {"state": wanted}}, "status")
    outdated = any(pod["metadata"]["annotations"].get(RECREATE_HASH) != recreate_hash(spec) for pod in heads)
    if suspended or (outdated and spec.get("upgradeStrategy", {}).get("type") == "Recreate"):
        delete(kube, pods)
        return
    delete(kube, filter(finished, heads))
    if not heads:
        head = pod_for(cluster, spec["headGroupSpec"], "headgroup", "head", name)
        head["metadata"]["annotations"][RECREATE_HASH] = recreate_hash(spec)
        kube.create(head, namespace)
    for group in spec.get("workerGroupSpecs", ()):
        members = [pod for pod in pods if label(pod, "group") == group["groupName"]]
        if release < (1, 6):
            single_workers(kube, cluster, group, members)
        else:
            workers(kube, cluster, group, members, new_suffix)


def single_workers(kube, cluster, group, pods):
    name, metadata = group["groupName"], cluster["metadata"]
    wanted = max(group["minReplicas"], min(group["replicas"], group["maxReplicas"])) * group["numOfHosts"]
    named = group.get("scaleStrategy", {}).get("workersToDelete", ())
    if any(map(finished, pods)):
        delete(kube, filter(finished, pods))
        return
    for each in named:
        kube.delete("pods", each, metadata["namespace"])
    staying = [pod for pod in pods if pod["metadata"]["name"] not in named]
    if not cluster["spec"].get("enableInTreeAutoscaling"):
        delete(kube, staying[: max(0, len(staying) - wanted)])
    for _ in range(wanted - len(staying)):
        kube.create(pod_for(cluster, group, name, "worker", f"{metadata['name']}-{name}"), metadata["namespace"])


def workers(kube, cluster, group, pods, new_suffix):
    name, namespace, hosts = group["groupName"], cluster["metadata"]["namespace"], group["numOfHosts"]
    wanted = max(group["minReplicas"], min(group["replicas"], group["maxReplicas"]))
    named = group.get("scaleStrategy", {}).get("workersToDelete", ())
    if group.get("suspend"):
        delete(kube, pods)
        return
    for each in named if hosts == 1 else ():
        kube.delete("pods", each, namespace)
    replicas = {}
    for pod in pods:
        # A multi-host group does not see the pods that it had as a single-host one.
        if together := label(pod, "worker-group-replica-name") if hosts > 1 else pod["metadata"]["name"]:
            replicas.setdefault(together, []).append(pod)
    staying = []
    for replica in replicas.values():
        if len(replica) < hosts or any(finished(pod) or pod["metadata"]["name"] in named for pod in replica):
            delete(kube, replica)
        else:
            staying.append(replica)
    if not cluster["spec"].get("enableInTreeAutoscaling"):
        delete(kube, itertools.chain(*staying[: max(0, len(staying) - wanted)]))
    used = {label(replica[0], "worker-group-replica-index") for replica in staying}
    free = (str(index) for index in itertools.count() if str(index) not in used)
    for index in itertools.islice(free, max(0, wanted - len(staying))):
        together = f"{name}-{new_suffix()}"
        for host in range(hosts):
            pod = pod_for(cluster, group, name, "worker", f"{cluster['metadata']['name']}-{name}")
            labels = pod["metadata"]["labels"]
            labels["ray.io/worker-group-replica-index"] = index
            if hosts > 1:
                labels |= {"ray.io/worker-group-replica-name": together, "ray.io/replica-host-index": str(host)}
            kube.create(pod, namespace)


def pod_for(cluster, group, name, role, stem):
    own = group["template"].get("metadata", {})
    labels = {NAME: "kuberay", **own.get("labels", {}), **selector(cluster, role), "ray.io/group": name}
    metadata = {"generateName": f"{stem[:50].lower()}-{role}-", "annotations": dict(own.get("annotations", {}))}
    metadata |= {"labels": labels, "ownerReferences": owned_by(cluster)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": group["template"]["spec"]}


def service(cluster):
    head = cluster["spec"]["headGroupSpec"]
    own = head.get("headService", {})
    declared = head["template"]["spec"]["containers"][0].get("ports", ())
    ports = {each.get("name", f"{each['containerPort']}-port"): each["containerPort"] for each in declared} or PORTS
    spec = {"type": head.get("serviceType", "ClusterIP"), **own.get("spec", {}), "selector": selector(cluster, "head")}
    spec["selector"][NAME] = head["template"].get("metadata", {}).get("labels", {}).get(NAME, "kuberay")
    spec["ports"] = [*spec.get("ports", ()), *({"name": k, "port": v} for k, v in {"metrics": 8080, **ports}.items())]
    if not own and spec["type"] == "ClusterIP":
        spec |= {"clusterIP": "None", "publishNotReadyAddresses": True}
    metadata = {"name": f"{cluster['metadata']['name']}-head-svc", **own.get("metadata", {})}
    metadata["labels"] = metadata.get("labels", {}) | spec["selector"]
    metadata["annotations"] = metadata.get("annotations", {}) | cluster["spec"].get("headServiceAnnotations", {})
    metadata["ownerReferences"] = owned_by(cluster)
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def recreate_hash(spec):
    ignored = ("replicas", "minReplicas", "maxReplicas", "scaleStrategy")
    groups = [{k: v for k, v in each.items() if k not in ignored} for each in spec.get("workerGroupSpecs", ())]
    muted = spec | {"workerGroupSpecs": groups, "upgradeStrategy": None}
    return hashlib.sha256(json.dumps(muted, sort_keys=True).encode()).hexdigest()


def selector(cluster, role):
    return {"ray.io/cluster": cluster["metadata"]["name"], "ray.io/node-type": role}


def owned_by(cluster):
    identity = {key: cluster["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": "ray.io/v1", "kind": "RayCluster", "controller": True, **identity}]


def label(pod, name):
    return pod["metadata"]["labels"].get(f"ray.io/{name}")


def finished(pod):
    return pod["status"].get("phase") in ("Failed", "Succeeded")


def delete(kube, pods):
    for pod in pods:
        if "deletionTimestamp" not in pod["metadata"]:
            kube.delete("pods", pod["metadata"]["name"], pod["metadata"]["namespace"])
