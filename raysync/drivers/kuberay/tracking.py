"""Other tools that track a RayCluster or a workload, and could delete it or fight over it once raysync has it."""

from raysync.document import Json
from raysync.problems import Problem, warning
from raysync.spec.checks.names import SUBDOMAIN
from raysync.state.snapshot import Object

_INSTANCE = "app.kubernetes.io/instance"
_HELM_RELEASE = "meta.helm.sh/release-name"
_FLUX_HELM = "helm.toolkit.fluxcd.io/"
_FLUX_KUSTOMIZE = "kustomize.toolkit.fluxcd.io/"
_ARGO = "argocd.argoproj.io/"
_PREFIXES = (_ARGO, _FLUX_HELM, _FLUX_KUSTOMIZE, "meta.helm.sh/", "helm.sh/")


def trackers(resource: Object, kind: str = "RayCluster") -> list[Problem]:
    marks, namespace = resource.labels | resource.annotations, resource.body["metadata"]["namespace"]
    noun = "cluster" if kind == "RayCluster" else "manifest"
    annotate = f"kubectl annotate {kind.lower()} -n {namespace} {resource.name} --overwrite"

    def name(key: str, default: str = "NAME") -> str:
        """The remedy is pasted into a shell."""
        return marks[key] if SUBDOMAIN.fits(marks.get(key, "")) else default

    found = []
    if _FLUX_HELM + "name" in marks:
        release = f"{name(_FLUX_HELM + 'namespace', namespace)}/{name(_FLUX_HELM + 'name')}"
        # A Kustomization can undo a suspension that is not in Git.
        remedy = (
            f"Commit spec.suspend: true on the HelmRelease {release} and wait until it is live, "
            "then remove it from Git: a suspended one is deleted without uninstalling."
        )
        found.append(warning("a Flux HelmRelease tracks it, and could undo changes or delete it", remedy))
    if _HELM_RELEASE in marks:
        release, home = name(_HELM_RELEASE), name("meta.helm.sh/release-namespace", namespace)
        forget = f"kubectl delete secret -n {home} -l owner=helm,name={release}"
        remedy = f"Do not run `helm uninstall`. Make Helm forget it: {forget}"
        found.append(warning(f"the Helm release {release} tracks it, and could undo changes or delete it", remedy))
    if _FLUX_KUSTOMIZE + "name" in marks:
        remedy = (
            f"Run `{annotate} {_FLUX_KUSTOMIZE}prune=disabled {_FLUX_KUSTOMIZE}reconcile=disabled`, "
            "then remove it from the Kustomization's source."
        )
        found.append(warning("a Flux Kustomization tracks it, and could undo changes or delete it", remedy))
    by_argo = any(editor.manager.startswith("argocd") for editor in resource.editors)
    certain = by_argo or _ARGO + "tracking-id" in marks or _ARGO + "instance" in marks
    if certain or (_INSTANCE in marks and not found):
        remedy = (
            f"Add the annotation {_ARGO}sync-options: Prune=false,Delete=false in Argo CD's source and let it sync, "
            f"then remove the {noun} from that source, and its tracking label or annotation from the {kind}."
        )
        how = "tracks it" if certain else f"may track it by the label {_INSTANCE}"
        found.append(warning(f"Argo CD {how}, and could undo changes or delete it", remedy))
    return found


def untracked(metadata: Json) -> Json:
    """Kept in Git, these marks would be put back after their tool had been detached."""
    clean = dict(metadata)
    for section in ("labels", "annotations"):
        entries = clean.pop(section, {}).items()
        ours = (_INSTANCE, "app.kubernetes.io/managed-by")
        if kept := {key: value for key, value in entries if not key.startswith(_PREFIXES) and key not in ours}:
            clean[section] = kept
    return clean
