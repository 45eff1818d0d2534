"""Workloads under exactly the roles in deploy/."""

import pytest
import yaml

from tests.support.cli import ROOT
from tests.support.workloads import MANAGE, application, job, live_workload, service


def token_for(app, folder, account):
    """The rules of the form's roles, bound in the test's namespace alone."""
    documents = yaml.safe_load_all((ROOT / "deploy" / folder / "rbac.yaml").read_text())
    rules = [rule for each in documents for rule in each.get("rules", ())]
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": account}}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": account}
    subjects = [{"kind": "ServiceAccount", "name": account}]
    app.kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}, app.namespace)
    app.kube.create(rbac | {"kind": "Role", "rules": rules}, app.namespace)
    app.kube.create(rbac | {"kind": "RoleBinding", "roleRef": role, "subjects": subjects}, app.namespace)
    return app.kube.token(account, app.namespace)


@pytest.mark.parametrize("form", ["single-namespace", "cluster-wide"])
def test_workloads_are_created_edited_planned_and_pruned_under_the_roles(operated, proxy, form):
    app = operated
    writer, planner = token_for(app, form, "writer"), token_for(app, f"plan-only/{form}", "planner")
    proxy.token = writer
    app.write(service(), job()).apply(*MANAGE)

    proxy.token = planner
    app.write(service(applications=[application(import_path="shop:v2")]))
    assert "shop:v2" in app.plan(*MANAGE).out

    proxy.token = writer
    app.apply(*MANAGE, "--prune", "--app", "default")
    assert "shop:v2" in live_workload(app, "RayService", "shop")["spec"]["serveConfigV2"]
    assert not live_workload(app, "RayJob", "train")
