"""A Ray job that leaves only a bundle on one worker and only an object on the other, and uses both once told to."""

import os
import time

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

SIZE = 5 * 2**20


@ray.remote(num_cpus=1, max_retries=0)
def produce(size):
    return bytes(size)


ray.init(log_to_driver=False)
reserved = ray.util.placement_group([{"CPU": 1}], name="reserved")
reserved.wait(120)
stored = produce.remote(SIZE)
ray.wait([stored], fetch_local=False)
open("/tmp/placed", "w").close()

while not os.path.exists("/tmp/stop"):
    time.sleep(0.2)
assert len(ray.get(stored, timeout=30)) == SIZE
in_bundle = produce.options(scheduling_strategy=PlacementGroupSchedulingStrategy(reserved))
assert len(ray.get(in_bundle.remote(1), timeout=30)) == 1
