"""What a repository under Flux or Argo CD holds."""

import yaml

from tests.support.manifests import as_yaml

KUBERAY = "https://ray-project.github.io/kuberay-helm"
RAY_TEMPLATE = "apiVersion: ray.io/v1\nkind: RayCluster\nmetadata:\n  name: {{ .Release.Name }}\n"


def thing(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def helm_release(name="etl", namespace="ml", template=None, **spec):
    chart = {"chart": "ray-cluster", "version": "1.7.0", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
    if "chartRef" not in spec:
        spec["chart"] = {"spec": chart | (template or {})}
    return thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, spec=spec)


def flux_source(kind="HelmRepository", url=KUBERAY, namespace="ml", **spec):
    return thing("source.toolkit.fluxcd.io/v1", kind, "charts", namespace, spec={"url": url, **spec})


def flux_kustomization(path, name="apps", **spec):
    return thing("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", spec={"path": path, **spec})


def remote(**helm):
    return {"repoURL": f"{KUBERAY}/", "chart": "ray-cluster", "targetRevision": "1.7.0", "helm": helm}


def in_git(path, **fields):
    return {"repoURL": "https://git.example.com/infra.git", "path": path, **fields}


def application(*sources, name="etl", namespace="ml"):
    given = {"source": sources[0]} if len(sources) == 1 else {"sources": list(sources)}
    spec = {"destination": {"namespace": namespace}, **given}
    return thing("argoproj.io/v1alpha1", "Application", name, "argocd", spec=spec)


def application_set(generator, template):
    spec = {"generators": [generator], "template": {key: template[key] for key in ("metadata", "spec")}}
    return thing("argoproj.io/v1alpha1", "ApplicationSet", "teams", "argocd", spec=spec)


def chart(folder, template=RAY_TEMPLATE, **about):
    about = {"apiVersion": "v2", "name": folder.rpartition("/")[2], "version": "0.1.0", **about}
    return {f"{folder}/Chart.yaml": yaml.safe_dump(about), f"{folder}/templates/main.yaml": template}


def deployment(name):
    return thing("apps/v1", "Deployment", name)


def ingress(name):
    return thing("networking.k8s.io/v1", "Ingress", name)


def config_map(name, namespace=None, **data):
    return thing("v1", "ConfigMap", name, namespace, data=data)


def as_files(files):
    """Each value is text, a mapping, or a list of manifests."""
    return {
        name: each if isinstance(each, str) else as_yaml(*(each if isinstance(each, list) else [each]))
        for name, each in files.items()
    }
