"""A sandbox with an administrator's client and the CRDs that a test needs."""

from contextlib import closing, contextmanager
from typing import NamedTuple

from tests.support.kube import Kube
from tests.support.operator import definition, install, install_crds


class ControlPlane(NamedTuple):
    sandbox: object
    kube: Kube


@contextmanager
def started_control_plane(with_crds=False, **sandbox_options):
    """The CRDs are KubeRay's and Volcano's PodGroup."""
    from raysync.sandbox import Sandbox

    with Sandbox(**sandbox_options) as sandbox, closing(Kube(sandbox.kubeconfig)) as kube:
        if with_crds:
            install_crds(kube)
            install(kube, definition("PodGroup", "scheduling.volcano.sh", "v1beta1"))
        yield ControlPlane(sandbox, kube)
