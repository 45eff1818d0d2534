"""Runs `helm template` so that it sees a chart and its values, and nothing of the user, the machine or a cluster."""

import os
import shutil
import subprocess
from pathlib import Path

from msgspec import Struct

from raysync import limits
from raysync.problems import Failure, Problem
from raysync.source.derived import Origin
from raysync.source.programs import Outcome, run_bounded, scratch_folder, write_files

# What charts see as .Capabilities.KubeVersion. It may reach pods, so changing it could restart clusters.
KUBERNETES_VERSION = "1.34.0"

# What charts see in .Capabilities.APIVersions besides Helm's own list, which has no CRD and names no kind.
_KINDS_SERVED = {
    "ray.io/v1": ("RayCluster", "RayService", "RayJob"),
    "apps/v1": ("Deployment", "StatefulSet", "DaemonSet"),
    "autoscaling/v2": ("HorizontalPodAutoscaler",),
    "batch/v1": ("Job", "CronJob"),
    "networking.k8s.io/v1": ("Ingress", "IngressClass", "NetworkPolicy"),
    "policy/v1": ("PodDisruptionBudget",),
    "rbac.authorization.k8s.io/v1": ("Role", "RoleBinding"),
}
API_VERSIONS = (*_KINDS_SERVED, *(f"{version}/{kind}" for version, kinds in _KINDS_SERVED.items() for kind in kinds))

_HOMES = ("HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "HELM_PLUGINS")
_SETTINGS = {"KUBECONFIG": os.devnull, "HELM_NO_PLUGINS": "1", "TZ": "UTC"}


class Inputs(Struct, frozen=True):
    """All that one run of Helm is given."""

    release: str
    namespace: str
    # The chart's name among the files.
    chart: str
    files: dict[str, bytes]
    values: tuple[bytes, ...]


class Helm(Struct, frozen=True):
    path: str
    # Changes when the program is replaced. Asking for its version would start a process in every run.
    identity: str

    def template(self, inputs: Inputs, listed: Origin) -> Outcome:
        """Raises Failure, at the entry `listed`, for what may be no fault of the files."""
        values = {f"values-{index}.yaml": data for index, data in enumerate(inputs.values)}
        command = [self.path, "template", inputs.release, f"./{inputs.chart}", f"--namespace={inputs.namespace}"]
        command += [f"--kube-version={KUBERNETES_VERSION}", f"--api-versions={','.join(API_VERSIONS)}"]
        command += [f"--values={name}" for name in values]
        with scratch_folder(self.path, listed.file) as scratch:
            write_files(scratch, inputs.files | values)
            try:
                outcome = run_bounded(command, _environment(scratch), limits.HELM_SECONDS, limits.HELM_BYTES, scratch)
            except subprocess.TimeoutExpired:
                cause = f"helm did not finish in {limits.HELM_SECONDS:g} s"
                raise _failure(cause, "Look for a long loop in the chart's templates.", listed) from None
        if outcome.status < 0 and not outcome.is_cut_short:
            raise _failure(f"helm was ended by signal {-outcome.status}", "Check that it has enough memory.", listed)
        return outcome


def find_helm(listed: Origin) -> Helm:
    if not (path := shutil.which("helm")):
        raise _failure("rendering this chart needs helm, which is not on the PATH", "Install Helm 3 or 4.", listed)
    found = os.stat(path)
    return Helm(os.path.abspath(path), f"{os.path.realpath(path)} {found.st_size} {found.st_mtime_ns}")


def _environment(scratch: Path) -> dict[str, str]:
    (home := scratch / "home").mkdir()
    return {"PATH": os.environ.get("PATH", os.defpath)} | dict.fromkeys(_HOMES, str(home)) | _SETTINGS


def _failure(cause: str, remedy: str, listed: Origin) -> Failure:
    return Failure([Problem(cause, remedy, listed.file, listed.line, listed.field)])
