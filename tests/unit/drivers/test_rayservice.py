"""What a plan says of an edit to a RayService, and when the edit counts as served."""

import copy

import pytest

from raysync.drivers.rayservice.rules import ServiceRules
from raysync.merge_patch import patched
from raysync.plan.diff import describe
from raysync.plan.model import Action, Consequence, DeploymentEffect, Peak
from tests.support import service_edits as edit
from tests.support.manifests import group
from tests.support.serve import TRACEBACK
from tests.support.service_scenes import Planner, workload_of
from tests.support.workloads import application, service

FAILED = {"status": "DEPLOY_FAILED", "message": TRACEBACK.format(name="shop", module="missing")}
INCREMENTAL = {
    "type": "NewClusterWithIncrementalUpgrade",
    "clusterUpgradeOptions": {
        "maxSurgePercent": 50,
        "stepSizePercent": 5,
        "intervalSeconds": 1,
        "gatewayClassName": "g",
    },
}


class World:
    """A serving RayService. Tests play the operator."""

    def __init__(self, manifest):
        self.manifest, self.planner = manifest, Planner()
        self.live = copy.deepcopy(manifest)
        self.live["metadata"]["generation"] = 1
        self.scene = {"service": self.live, "clusters": {}, "pods": {}}
        self.status = self.live["status"] = {"conditions": [{"type": "Ready", "status": "True"}]}
        self.add_cluster("shop-old", "activeServiceStatus")

    def add_cluster(self, name, side="pendingServiceStatus"):
        spec = copy.deepcopy(edit.config_of(self.live))
        self.scene["clusters"][name] = {"metadata": {"name": name}, "spec": spec}
        sizes = {"headgroup": 1} | {each["groupName"]: each["replicas"] for each in spec["workerGroupSpecs"]}
        self.scene["pods"] |= {f"{name}-{g}-{i}": [name, g] for g, size in sizes.items() for i in range(size)}
        self.status[side] = {"rayClusterName": name}
        self.report(side, shop={"status": "RUNNING", "serveDeploymentStatuses": {"Cart": {}, "Till": {}}})

    def report(self, side="activeServiceStatus", **applications):
        self.status[side]["applicationStatuses"] = applications
        self.status |= {
            "observedGeneration": self.live["metadata"]["generation"],
            "lastUpdateTime": str(self.planner.now),
        }

    def cluster(self, name="shop-old"):
        return self.scene["clusters"][name]["spec"]

    def apply(self, manifest):
        self.manifest = manifest
        decision = self.look()
        if decision.patch:
            self.live |= patched(self.live, decision.patch)
            self.live["metadata"]["generation"] += 1
        return decision

    def edit(self, *edits):
        return self.apply(edit.edited(self.manifest, *edits))

    def look(self, after=0):
        return self.planner.decide(self.scene, self.manifest, after)


@pytest.fixture
def world():
    return World(edit.first_version("shop"))


def shop(*deployments, **fields):
    return service(applications=[application(deployments=list(deployments), **fields)])


def causes(problems):
    return [each.cause for each in problems]


# In place.


@pytest.mark.parametrize(
    ("options", "restarts"),
    [
        ({"num_replicas": 3}, False),
        ({"user_config": {"price": 2}}, False),
        ({"max_ongoing_requests": 9}, False),
        ({"ray_actor_options": {"num_cpus": 2}}, True),
        ({"placement_group_bundles": [{"CPU": 1}]}, True),
        ({"max_replicas_per_node": 1}, True),
    ],
)
def test_only_options_of_the_actor_restart_a_deployment(options, restarts):
    effect = (
        World(shop({"name": "Cart"}, {"name": "Till"}))
        .apply(shop({"name": "Cart", **options}, {"name": "Till"}))
        .effect
    )
    assert effect.deployments == (DeploymentEffect("shop", "Cart", Action.UPDATE, restarts),)


@pytest.mark.parametrize(
    "edited",
    [
        shop(import_path="shop:next"),
        shop(args={"size": 2}),
        shop(runtime_env={"pip": ["torch"]}),
        shop({"name": "Cart", "autoscaling_config": {"max_replicas": 3}}),
    ],
)
def test_a_new_code_version_restarts_every_deployment_even_if_the_config_does_not_list_it(edited):
    effect = World(shop()).apply(edited).effect
    assert [(each.deployment, each.restarts_replicas) for each in effect.deployments] == [
        (None, True),
        ("Cart", True),
        ("Till", True),
    ]


def test_applications_that_come_go_or_move_are_named():
    world = World(service(applications=[application(), application("old", route_prefix="/old")]))
    effect = world.apply(service(applications=[application("new"), application(route_prefix="/shop")])).effect
    assert [(each.application, each.action, each.restarts_replicas) for each in effect.deployments] == [
        ("new", Action.CREATE, False),
        ("shop", Action.UPDATE, False),
        ("old", Action.DELETE, False),
    ]


def test_changes_are_by_application_and_deployment_with_secrets_hidden():
    old, new = (
        workload_of(shop({"name": "Cart", "num_replicas": size}, runtime_env={"env_vars": {"API_TOKEN": token}}))
        for size, token in ((1, "first-value"), (2, "second-value"))
    )
    assert list(map(describe, ServiceRules().changes(old, new))) == [
        "serveConfigV2.applications[shop].deployments[Cart].num_replicas  1 -> 2",
        "serveConfigV2.applications[shop].runtime_env.env_vars.API_TOKEN  changed (hidden)",
    ]


def test_cosmetic_edits_are_no_changes(world):
    edited = edit.edited(world.manifest, edit.reorder_groups, edit.respell_quantity, edit.reformat_serve_config)
    assert ServiceRules().changes(workload_of(world.manifest), workload_of(edited)) == []


def test_adding_a_group_says_that_the_autoscalers_counts_are_reset():
    autoscaled = {"enableInTreeAutoscaling": True}
    world = World(service(group(replicas=3), cluster_fields=autoscaled))
    effect = world.apply(service(group(replicas=1), group("more", 2), cluster_fields=autoscaled)).effect
    assert [(each.name, each.create, len(each.notes)) for each in effect.groups] == [("workers", 0, 1), ("more", 2, 0)]


# A second cluster.


def gpu_service(image="ray:1", replicas=2, **fields):
    workers = group("gpu", replicas, image=image)
    edit.container_of(workers)["resources"]["limits"]["nvidia.com/gpu"] = "4"
    return service(workers, **fields)


def node(name, gpus):
    room = {"cpu": "64", "memory": "1Ti", "nvidia.com/gpu": str(gpus)}
    return {"metadata": {"name": name}, "status": {"allocatable": room}}


def quota(gpus):
    resource = "requests.nvidia.com/gpu"
    return {"metadata": {"name": "team"}, "spec": {"hard": {resource: str(gpus)}}, "status": {"used": {resource: "8"}}}


def test_the_peak_counts_both_clusters_and_an_exact_fit_gives_no_warning():
    world = World(gpu_service())
    world.scene |= {"nodes": [node("a", 12), node("b", 8)], "resourcequotas": [quota(20)]}
    decision = world.apply(gpu_service("ray:2", replicas=3))
    assert decision.effect.peak == Peak(pods=7, cpus=7, gpus=20)
    assert not decision.warnings


def test_a_quota_or_nodes_that_hold_only_one_cluster_are_warned_of():
    world = World(gpu_service())
    world.scene |= {"nodes": [node("a", 10), node("b", 6)], "resourcequotas": [quota(12)]}
    assert causes(world.apply(gpu_service("ray:2")).warnings) == [
        "the ResourceQuota team cannot hold both clusters: 8 more requests.nvidia.com/gpu needed, 4 available",
        "the nodes that fit group gpu cannot hold both clusters: 4 pods at its peak, room for 3",
    ]


@pytest.mark.parametrize(("strategy", "pods"), [({}, 6), ({"upgradeStrategy": INCREMENTAL}, 3)])
def test_an_autoscaled_second_cluster_is_sized_by_what_runs_now(strategy, pods):
    fields = {"cluster_fields": {"enableInTreeAutoscaling": True}, **strategy}
    effect = World(gpu_service(replicas=6, **fields)).apply(gpu_service("ray:2", replicas=1, **fields)).effect
    assert {each.name: each.create for each in effect.groups} == {"headgroup": 1, "gpu": pods}


def test_reverting_an_incremental_upgrade_restores_the_active_clusters_spelling(world):
    world.edit(lambda manifest: manifest["spec"].update(upgradeStrategy=INCREMENTAL), edit.change_image)
    world.add_cluster("shop-new")
    decision = world.edit(edit.revert_image, edit.reorder_groups)
    assert "rolled back" in decision.effect.summary
    assert edit.container_of(edit.config_of(world.live)["headGroupSpec"]) == edit.container_of(
        world.cluster()["headGroupSpec"]
    )
    assert [each["groupName"] for each in edit.config_of(world.live)["workerGroupSpecs"]] == ["small", "large"]


def test_a_pending_cluster_without_a_head_is_named_as_what_blocks_a_revert(world):
    world.edit(edit.change_image)
    world.add_cluster("shop-new")
    del world.scene["pods"]["shop-new-headgroup-0"]
    assert "Delete the RayCluster shop-new" in world.edit(edit.revert_image).warnings[0].remedy
    assert "shop-new has no head pod" in world.look(after=60).awaited.cause


def test_what_admission_added_to_the_cluster_is_no_edit(world):
    pod = world.cluster()["workerGroupSpecs"][0]["template"]["spec"]
    pod |= {"nodeSelector": {"pool": "spot"}, "tolerations": [{"key": "spot"}]}
    decision = world.edit(edit.scale_deployment)
    assert (decision.effect.consequence, decision.not_live) == (Consequence.IN_PLACE, ())


@pytest.mark.parametrize("status_changes", [False, True])
def test_what_a_webhook_adds_to_the_service_is_no_drift_and_starts_no_cluster(world, status_changes):
    def webhook(manifest):
        edit.group_of(manifest, "small")["template"]["spec"]["priorityClassName"] = "serving"

    admitted = World(edit.edited(world.manifest, webhook))
    admitted.scene |= {"webhook": webhook, "status_changes": status_changes}
    assert admitted.apply(world.manifest).patch is None
    assert admitted.edit(edit.scale_deployment).effect.consequence is Consequence.IN_PLACE


def mirror_image(world, name, fields):
    """Without a strategy, only the times tell this from an edit that the operator ignores."""
    world.cluster(name)["headGroupSpec"]["template"]["spec"]["containers"][0]["image"] = "mirror.example/ray"
    if "upgradeStrategy" not in fields:
        world.live["metadata"]["managedFields"] = [{"time": "2026-01-01T10:00:00Z", "fieldsV1": {"f:spec": {".": {}}}}]
        world.scene["clusters"][name]["metadata"]["creationTimestamp"] = "2026-01-01T10:00:02Z"


@pytest.mark.parametrize("fields", [{}, {"upgradeStrategy": {"type": "NewCluster"}}])
def test_what_a_webhook_rewrites_in_the_first_cluster_is_no_edit_that_the_operator_owes(fields):
    world = World(service(**fields))
    mirror_image(world, "shop-old", fields)
    settled = world.look()
    assert (settled.awaited, settled.failure, settled.not_live) == (None, None, ())
    assert world.apply(service(applications=[application(args={"a": 1})], **fields)).effect.consequence is (
        Consequence.IN_PLACE
    )


@pytest.mark.parametrize("fields", [{}, {"upgradeStrategy": {"type": "NewCluster"}}])
def test_an_upgrade_to_a_cluster_that_a_webhook_rewrote_completes(fields):
    world = World(service(**fields))
    world.apply(service(group(replicas=1, name="other"), **fields))
    world.add_cluster("shop-new", "activeServiceStatus")
    mirror_image(world, "shop-new", fields)
    settled = world.look(after=7)
    assert (settled.awaited, settled.failure, settled.not_live) == (None, None, ())


def test_a_number_that_becomes_a_boolean_is_an_edit():
    world = World(shop({"name": "Cart", "user_config": {"open": 1}}))
    decision = world.apply(shop({"name": "Cart", "user_config": {"open": True}}))
    assert "open: true" in decision.patch["spec"]["serveConfigV2"]
    assert decision.effect.deployments == (DeploymentEffect("shop", "Cart", Action.UPDATE, False),)


def test_a_label_that_left_git_is_removed_also_if_the_first_write_was_lost():
    world = World(service(labels={"team": "a"}))
    world.live["metadata"]["labels"]["somebody"] = "else"
    world.look()
    world.manifest = service()
    assert world.look().patch == world.look().patch == {"metadata": {"labels": {"team": None}}}


# Nothing.


def test_a_count_that_the_autoscaler_moves_is_not_reported_but_a_bound_is():
    fields = {"cluster_fields": {"enableInTreeAutoscaling": True}}
    world = World(service(group(replicas=1), **fields))
    world.cluster()["workerGroupSpecs"][0]["replicas"] = 4
    assert not world.look().not_live
    world.apply(service(group(replicas=1, fields={"minReplicas": 1}), **fields))
    assert causes(world.look().not_live) == [
        "the operator ignores an edit to minReplicas of group workers: Git has 1 and the cluster 0"
    ]
    world.cluster()["workerGroupSpecs"][0]["minReplicas"] = 1
    assert not world.look().not_live


@pytest.mark.parametrize("field", ["tolerations", "schedulingGates"])
def test_a_removed_toleration_or_gate_stays_not_live(field):
    entry = {"key": "spot"} if field == "tolerations" else {"name": "example.com/gate"}
    world = World(service(group(**{field: [entry]})))
    assert world.apply(service(group())).effect.consequence is Consequence.IGNORED
    assert causes(world.look().not_live) == [f"the operator ignores an edit to {field} of group workers"]


def test_a_removed_field_stays_not_live_without_upgrades():
    never = {"upgradeStrategy": {"type": "None"}}
    world = World(service(group(nodeSelector={"pool": "cpu"}), **never))
    assert world.apply(service(group(), **never)).effect.consequence is Consequence.IGNORED
    world.report(shop={"status": "RUNNING"})
    later = world.look(after=60)
    assert "group workers needs a new cluster" in later.not_live[0].cause
    assert (later.awaited, later.failure) == (None, None)


def test_an_annotation_that_shapes_pods_is_not_live(world):
    decision = world.edit(lambda manifest: manifest["metadata"].update(annotations={"ray.io/ft-enabled": "true"}))
    assert causes(decision.not_live) == ["the operator ignores an edit to ray.io/ft-enabled in metadata.annotations"]


def test_an_edit_to_the_serve_service_is_not_live_until_the_service_has_it():
    world = World(service(serveService={"spec": {"type": "LoadBalancer"}}))
    made = {"metadata": {"name": "shop-serve-svc"}, "spec": {"type": "LoadBalancer"}}
    world.scene["services"] = {"shop-serve-svc": made}
    assert not world.look().not_live
    assert world.apply(service()).effect.consequence is Consequence.IGNORED
    assert "spec.type" in world.look().not_live[0].cause
    made["spec"]["type"] = "ClusterIP"
    assert not world.look().not_live


def test_an_option_that_serve_keeps_is_not_live_until_the_application_is_rebuilt():
    world = World(shop({"name": "Cart", "num_replicas": 5}))
    world.apply(shop())
    assert "keeps the last num_replicas of shop/Cart" in world.look().not_live[0].cause
    assert not world.apply(shop(args={"version": 2})).not_live


def test_a_setting_that_serve_reads_at_its_start_is_not_live_until_it_is_reverted():
    world = World(service())
    world.apply(service(serveConfigV2=service()["spec"]["serveConfigV2"] + "http_options: {request_timeout_s: 5}"))
    assert "reads http_options only when it starts" in world.look().not_live[0].cause
    assert not world.apply(service()).not_live


def test_a_serve_that_has_not_started_takes_any_setting():
    world = World(service())
    world.report()
    edited = service(serveConfigV2=service()["spec"]["serveConfigV2"] + "proxy_location: HeadOnly")
    assert not world.apply(edited).not_live


def test_an_operator_without_zero_downtime_upgrades_fails_the_wait_and_the_edit_is_not_live(world):
    world.edit(edit.change_image)
    world.report(shop={"status": "RUNNING"})
    assert not world.look(after=1).failure
    later = world.look(after=6)
    assert "started no second cluster" in later.failure.cause
    assert "ENABLE_ZERO_DOWNTIME=false" in later.not_live[0].cause
    assert world.edit(edit.change_image).effect.consequence is Consequence.IGNORED
    assert world.edit(edit.allow_upgrades).effect.consequence is Consequence.SECOND_CLUSTER


# Waiting.


def test_the_old_applications_running_just_after_an_edit_do_not_end_the_wait(world):
    world.edit(edit.scale_deployment)
    assert world.look(after=10).awaited
    world.report(shop={"status": "RUNNING"})
    early = world.look(after=1)
    assert early.awaited
    assert early.recheck_seconds
    world.report(shop={"status": "DEPLOYING"})
    assert "shop is DEPLOYING" in world.look(after=7).awaited.cause
    world.report(shop={"status": "RUNNING"})
    assert not world.look(after=7).awaited


def test_a_status_that_never_rests_does_not_keep_the_wait_going(world):
    world.edit(edit.scale_deployment)
    for _ in range(15):
        world.report(shop={"status": "RUNNING"})
        decision = world.look(after=2)
    assert not decision.awaited


def test_the_failure_of_the_version_before_does_not_fail_its_fix(world):
    world.report(shop=FAILED)
    assert world.look().failure
    assert not world.edit(edit.scale_deployment).failure
    assert not world.look(after=10).failure
    world.report(shop=FAILED)
    assert not world.look(after=1).failure
    assert world.look(after=6).failure


def test_a_failed_upgrade_gives_serves_cause_masked_and_says_what_serves(world):
    world.edit(edit.change_image)
    world.add_cluster("shop-new")
    replica = {"status": "DEPLOY_FAILED", "message": FAILED["message"] + "password=hunter2hunter2"}
    failed = {"status": "DEPLOY_FAILED", "message": "Failed to update", "serveDeploymentStatuses": {"Cart": replica}}
    world.report("pendingServiceStatus", shop=failed)
    failure = world.look(after=10).failure
    assert "No module named 'missing'" in failure.cause
    assert "hunter2" not in failure.cause
    assert "application_state.py" not in failure.cause
    assert "The old version serves on, from the cluster shop-old" in failure.remedy


def test_an_upgrade_is_awaited_until_the_traffic_has_moved(world):
    world.edit(edit.change_image)
    world.add_cluster("shop-new")
    assert "the traffic has yet to move" in world.look(after=10).awaited.cause
    world.status["activeServiceStatus"] = world.status.pop("pendingServiceStatus")
    assert not world.look().awaited


def test_the_operators_own_refusal_fails_the_wait(world):
    world.edit(edit.change_image)
    world.status["conditions"] = [{"type": "Ready", "status": "False", "reason": "ValidationFailed", "message": "no"}]
    assert world.look(after=10).failure.cause == "the operator refuses it: no"
    world.edit(edit.revert_image, edit.scale_deployment)
    assert not world.look(after=10).failure


def test_a_service_that_timed_out_fails_and_an_edit_makes_it_again(world):
    timed_out = {"type": "Ready", "status": "False", "reason": "InitializingTimeout", "message": "too slow"}
    world.status |= {"conditions": [timed_out], "activeServiceStatus": {}}
    assert "too slow" in world.look().failure.cause
    decision = world.edit(edit.change_image)
    assert (decision.delete, decision.ends, decision.effect.consequence) == (True, {}, Consequence.START)


def test_a_longer_timeout_makes_a_service_again_that_the_operator_has_given_up():
    world = World(service(annotations={"ray.io/initializing-timeout": "1m"}))
    timed_out = {"type": "Ready", "status": "False", "reason": "InitializingTimeout", "message": "too slow"}
    world.status |= {"conditions": [timed_out], "activeServiceStatus": {}}
    assert not world.look().delete
    assert world.apply(service(annotations={"ray.io/initializing-timeout": "30m"})).delete


# Ending.


@pytest.mark.parametrize("serves", [True, False])
def test_suspending_or_removing_needs_consent_only_if_it_serves(world, serves):
    if not serves:
        world.status |= {"conditions": [], "pendingServiceStatus": world.status.pop("activeServiceStatus")}
    removal = ServiceRules().removal(world.planner.context(world.scene, workload_of(world.manifest)))
    for decision in (removal, world.edit(edit.suspend)):
        assert (bool(decision.ends), decision.can_wait) == (serves, False)
        assert decision.effect.consequence is Consequence.STOP
