"""What one look makes of the dashboard's replies, which have the form that real Ray gives them."""

import pytest

from raysync.ray.dashboard import DashboardNotes, ask_ray
from raysync.ray.queries import Answers, NotReached
from raysync.state.activity import Answer

FREE = {"CPU": [0.0, 2.0], "memory": [0.0, 1e9], "objectStoreMemory": [0.0, 1e8], "node:10.0.0.1": [0.0, 1.0]}
SUPERVISOR = {"name": "_ray_internal_job_actor_train", "ray_namespace": "SUPERVISOR_ACTOR_RAY_NAMESPACE"}
CUT = {"num_after_truncation": 10_000}


class Dashboard:
    def __init__(self):
        nodes = [{"node_id": f"n{n}", "node_ip": f"10.0.0.{n}", "state": "ALIVE"} for n in (1, 2)]
        self.rows = {"nodes": nodes, "actors": [], "tasks": [], "placement_groups": [], "workers": []}
        self.page_fields = {}
        self.usage = {"n1": FREE, "n2": FREE}
        self.usage_text = {}
        self.jobs = []
        self.drivers = {"is_active": "INACTIVE", "reason": None}
        self.batches = []
        self.notes = DashboardNotes()

    def read(self, queries, seconds):
        self.batches.append([query.path for query in queries])
        return Answers({query: self._reply(query.path, dict(query.parameters)) for query in queries})

    def _reply(self, path, parameters):
        match path:
            case "/api/jobs/":
                return self.jobs
            case "/api/component_activities":
                return {"driver": self.drivers}
            case "/api/cluster_status":
                return {"data": {"clusterStatus": self.usage and {"loadMetricsReport": {"usageByNode": self.usage}}}}
            case "/nodes":
                return {"data": {"nodeLogicalResources": self.usage_text}}
        resource = path.removeprefix("/api/v0/")
        key, value, wanted = parameters["filter_keys"], parameters["filter_values"], parameters["filter_predicates"]
        rows = [row for row in self.rows[resource] if (str(row[key]) == value) == (wanted == "=")]
        return {"result": True, "data": {"result": {"result": rows, **self.page_fields.get(resource, {})}}}

    def add_actor(self, class_name, ray_namespace="mine", node_id="n1", state="ALIVE", name=""):
        row = {"class_name": class_name, "ray_namespace": ray_namespace, "node_id": node_id, "state": state}
        self.rows["actors"].append(row | {"name": name})

    def look(self):
        self.notes.reader = self
        self.batches.clear()
        return ask_ray(None, None, None, self.notes)

    def first_node(self):
        return self.look().nodes[0]

    def residents(self):
        return [node.residents for node in self.look().nodes]


@pytest.fixture
def ray():
    return Dashboard()


def test_an_empty_cluster_is_quiet_after_one_batch_of_questions(ray):
    assert [node.is_quiet for node in ray.look().nodes] == [True, True]
    assert len(ray.batches) == 1


def test_actors_and_tasks_are_named_on_their_nodes(ray):
    for state in ("ALIVE", "PENDING_CREATION", "RESTARTING", "DEAD"):
        ray.add_actor("Trainer", state=state)
    ray.add_actor("Unplaced", node_id=None)
    task = {"node_id": "n2", "state": "RUNNING", "type": "NORMAL_TASK", "func_or_class_name": "train.fit"}
    ray.rows["tasks"] = [task, task | {"type": "ACTOR_TASK"}]
    found = [(node.residents, node.tasks) for node in ray.look().nodes]
    assert found == [(("3 actors Trainer",), ()), ((), ("task train.fit",))]


def test_bundles_hold_their_nodes_until_the_group_is_removed(ray):
    one, two = {"node_id": "n1"}, {"node_id": "n2"}
    ray.rows["placement_groups"] = [
        {"name": "gang", "state": "CREATED", "bundles": [one]},
        {"name": "", "placement_group_id": "ab01", "state": "RESCHEDULING", "bundles": [two, two, {"node_id": ""}]},
        {"name": "old", "state": "REMOVED", "bundles": [one]},
    ]
    assert ray.residents() == [("a bundle of placement group gang",), ("2 bundles of placement group ab01",)]


@pytest.mark.parametrize(
    ("class_name", "namespace"),
    [
        ("_StatsActor", "_dataset_stats_actor"),
        ("_StatsSummaryActor", "_dataset_stats_summary_actor"),
        ("_UsageCollectionActor", "DataUsageCollectionActor"),
        ("_AutoscalingCoordinatorActor", "AutoscalingCoordinator"),
        ("TrainStateActor", "_train_state_actor"),
        ("TelemetryAgent", "llm_serve_telemetry"),
        ("_TelemetryAgent", "llm_batch_telemetry"),
        ("ProxyActor", "serve"),
        ("HAProxyManager", "serve"),
    ],
)
def test_rays_own_actors_are_not_work_but_a_users_namesake_is(ray, class_name, namespace):
    ray.add_actor(class_name, namespace)
    ray.add_actor(class_name, "mine", "n2")
    found = [(node.has_housekeeping, node.residents) for node in ray.look().nodes]
    assert found == [(True, ()), (False, (f"actor {class_name}",))]


def test_a_running_jobs_driver_holds_its_node_and_its_command_is_masked(ray):
    job = {"job_id": "01", "status": "RUNNING", "driver_info": {"node_ip_address": "10.0.0.2"}}
    ray.jobs = [job | {"entrypoint": "train --token hunter2"}, job | {"job_id": "02", "status": "SUCCEEDED"}]
    assert ray.residents() == [(), ("the driver of job 01",)]
    assert ray.look().jobs == {"01": "01: train --token ***"}


@pytest.mark.parametrize("driver", [None, {"node_ip_address": "10.0.0.1"}])
def test_a_submitted_job_holds_its_node_once_whether_or_not_it_has_connected(ray, driver):
    ray.add_actor("JobSupervisor", **SUPERVISOR)
    ray.jobs = [{"submission_id": "train", "status": "RUNNING", "driver_info": driver}]
    assert ray.residents() == [("the driver of job train",), ()]


@pytest.mark.parametrize("key", ["n1", "10.0.0.1"])
@pytest.mark.parametrize(
    ("taken", "expected"),
    [
        ({"CPU": [0.5, 2.0]}, (True, False, 0)),
        ({"CPU": [2.0, 2.0]}, (True, True, 0)),
        ({"GPU": [1.0, 1.0]}, (True, True, 0)),
        ({"TPU": [4.0, 4.0]}, (True, False, 0)),
        ({"memory": [1e6, 1e9]}, (True, False, 0)),
        ({"CPU": [0.0, 0.0]}, (False, False, 0)),
        ({"CPU": [1e-12, 2.0], "node:InternalHead": [0.001, 1.0]}, (False, False, 0)),
        ({"objectStoreMemory": [2048.0, 1e8]}, (False, False, 2048)),
    ],
)
def test_usage_is_read_by_id_or_by_address(ray, key, taken, expected):
    ray.usage = {key: FREE | taken, "n2": FREE}
    node = ray.first_node()
    assert (node.uses_resources, node.is_full, node.object_bytes) == expected


def test_memory_beside_housekeeping_is_not_use(ray):
    ray.add_actor("ProxyActor", "serve")
    ray.usage["n1"] = FREE | {"memory": [1e6, 1e9]}
    assert ray.first_node().is_quiet


def test_under_autoscaler_v2_usage_is_read_from_text_and_later_in_the_same_batch(ray):
    ray.usage = None
    ray.usage_text = {
        "n1": "0.0/2.0 CPU (0.0 used of 2.0 reserved in placement groups)\n1.50KiB/1.00GiB object_store_memory",
        "n2": "0.0/2.0 CPU\n0.0/1.0 accelerator_type:A100\n0B/1.00GiB memory\n0B/1.00GiB object_store_memory",
    }
    for batches in (2, 1):
        found = [(node.uses_resources, node.is_full, node.object_bytes) for node in ray.look().nodes]
        assert found == [(True, True, 1536), (False, False, 0)]
        assert len(ray.batches) == batches


def test_without_usage_housekeeping_holds_a_node_only_while_a_job_runs(ray):
    ray.usage = None
    ray.add_actor("ProxyActor", "serve")
    assert ray.residents() == [(), ()]
    ray.jobs = [{"job_id": "01", "status": "RUNNING"}]
    assert ray.residents() == [("actor ProxyActor (Ray reports no usage)",), ()]


@pytest.mark.parametrize("resource", ["tasks", "placement_groups"])
@pytest.mark.parametrize("fields", [CUT, {"partial_failure_warning": "a node did not answer"}])
def test_a_cut_list_holds_only_the_nodes_whose_usage_is_unknown(ray, resource, fields):
    ray.page_fields[resource] = fields
    assert [node.is_quiet for node in ray.look().nodes] == [True, True]
    del ray.usage["n2"]
    assert [node.is_quiet for node in ray.look().nodes] == [True, False]
    ray.usage = None
    assert ray.look().answer is Answer.FAILED


def test_usage_shows_a_bundle_that_a_cut_list_leaves_out(ray):
    ray.page_fields["placement_groups"] = CUT
    ray.usage["n1"] = FREE | {"bundleGroup0Ab01": [0.0, 1000.0]}
    assert ray.residents() == [("a bundle of a placement group",), ()]


def test_a_list_of_jobs_that_times_out_is_replaced_and_not_asked_for_again(ray):
    ray.jobs = NotReached("silent")
    assert (ray.look().answer, ray.look().jobs) == (Answer.KNOWN, {})
    ray.add_actor("JobSupervisor", node_id=None, state="PENDING_CREATION", **SUPERVISOR)
    assert ray.look().jobs == {"train": "train"}
    [batch] = ray.batches
    assert "/api/jobs/" not in batch


def test_with_many_past_jobs_a_driver_is_found_among_the_live_processes(ray):
    ray.jobs = [{"job_id": str(number), "status": "SUCCEEDED"} for number in range(501)]
    ray.look()
    ray.drivers = {"is_active": "ACTIVE", "reason": "Number of active drivers: 1"}
    process = {"worker_type": "DRIVER", "node_id": "n2", "pid": 7, "is_alive": True}
    ray.rows["workers"] = [process, process | {"worker_type": "WORKER", "node_id": "n1"}]
    assert ray.residents() == [(), ("a driver with process id 7",)]
    assert list(ray.look().jobs.values()) == ["1 driver started without the Jobs API"]
    ray.page_fields["workers"] = CUT
    assert ray.look().answer is Answer.FAILED
