"""What is removed from a companion that another tool applied first."""

import pytest

from raysync.plan.inherited_fields import removal_patch
from raysync.state import labels
from raysync.state.snapshot import object_from

OURS = {"f:spec": {"f:kept": {}, "f:replicas": {}, "f:probe": {"f:port": {}}}}


def shared_with(manager):
    managed = [
        {"manager": labels.FIELD_MANAGER, "operation": "Apply", "fieldsV1": OURS},
        {"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": OURS["f:spec"] | {"f:theirs": {}}}},
    ]
    metadata = {"uid": "u", "resourceVersion": "2", "annotations": {labels.COMPANION: "x"}, "managedFields": managed}
    return object_from({"metadata": metadata, "spec": {"kept": 1, "replicas": 2, "probe": {"port": 3}, "theirs": 4}})


@pytest.mark.parametrize("manager", ["helm", "helm-controller", "kubectl-client-side-apply", "argocd-controller"])
def test_only_what_left_the_manifest_is_taken_from_the_tool_that_applied_it(manager):
    patch = removal_patch(shared_with(manager), {"spec": {"kept": 1}})
    assert patch == {"metadata": {"uid": "u"}, "spec": {"replicas": None, "probe": None}}


def test_nothing_is_sent_while_the_manifest_has_every_field():
    assert removal_patch(shared_with("helm"), {"spec": {"kept": 1, "replicas": 9, "probe": {"port": 3}}}) is None


def test_a_field_that_a_controller_shares_stays():
    assert removal_patch(shared_with("kube-controller-manager"), {"spec": {"kept": 1}}) is None
