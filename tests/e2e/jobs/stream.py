"""A Ray job that keeps every worker saturated with tasks that are never retried, until /tmp/stop appears.

An argument gives every task the same length in seconds. Without one, lengths vary.
"""

import json
import os
import random
import sys
import time

import ray

IN_FLIGHT = 8


@ray.remote(num_cpus=1, max_retries=0)
def step(seconds):
    time.sleep(seconds)


def submit(number):
    seconds = float(sys.argv[1]) if sys.argv[1:] else random.uniform(0.1, 1.5)
    # Ray never lists a task that reports no events.
    return step.options(enable_task_events=number % 3 != 0).remote(seconds)


ray.init(log_to_driver=False)
tally = {"submitted": 0, "finished": 0, "lost": [], "fewest_workers": 1000}
running = []
while running or not os.path.exists("/tmp/stop"):
    while len(running) < IN_FLIGHT and not os.path.exists("/tmp/stop"):
        running.append(submit(tally["submitted"]))
        tally["submitted"] += 1
    ended, running = ray.wait(running, timeout=0.25)
    for each in ended:
        try:
            ray.get(each)
            tally["finished"] += 1
        except ray.exceptions.RayError as error:
            tally["lost"].append(repr(error))
    workers = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
    tally["fewest_workers"] = min(tally["fewest_workers"], workers)
    with open("/tmp/tally.part", "w") as file:
        json.dump(tally, file)
    os.rename("/tmp/tally.part", "/tmp/tally")
