"""The order of work, on a virtual clock, and that its threads end."""

import threading

import pytest

from raysync.engine.fair_pool import FairPool
from raysync.engine.queue import WorkQueue
from raysync.kube.slots import Slots
from tests.support.virtual_sync import Clock
from tests.support.waiting import eventually


class Recorded:
    def __init__(self, limit=1):
        self.clock, self.ran, self.during = Clock(), [], lambda key: None
        self.queue = WorkQueue(self._job, limit, self.clock)

    def _job(self, key, urgent):
        self.ran.append(key)
        self.during(key)

    def run_at(self, now):
        self.clock.now = now
        while self.queue.run_one():
            pass
        ran, self.ran = self.ran, []
        return ran


@pytest.fixture
def work():
    return Recorded()


def test_of_several_times_for_a_key_the_earliest_holds_and_it_runs_once(work):
    for delay in (5, 2, 9):
        work.queue.add("a", delay)
    assert [work.run_at(now) for now in (1.9, 2, 100)] == [[], ["a"], []]


def test_keys_run_in_the_order_of_their_times_and_urgent_ones_first(work):
    for key, delay in (("late", 2), ("b", 1), ("a", 1), ("lost", 50)):
        work.queue.add(key, delay)
    work.queue.add_urgent("lost")
    assert (work.run_at(3), work.run_at(100)) == (["lost", "b", "a", "late"], [])


def test_a_key_that_is_added_while_it_runs_waits_for_that_run_to_end(work):
    def add_again(key):
        work.during = lambda key: None
        work.queue.add_urgent(key)
        assert not work.queue.run_one()

    work.during = add_again
    work.queue.add("a")
    assert work.run_at(0) == ["a", "a"]


def test_at_the_limit_only_urgent_keys_start(work):
    def meanwhile(key):
        work.during = lambda key: None
        work.queue.add_urgent("lost")
        work.clock.now = 7
        assert [work.queue.run_one(), work.queue.run_one(), work.queue.running()] == [True, False, {"a": 7}]

    work.during = meanwhile
    work.queue.add("a")
    work.queue.add("b")
    assert work.run_at(0) == ["a", "lost", "b"]


def test_a_queue_starts_threads_as_needed_and_closing_ends_them():
    def threads():
        return sum(each.name == "tested" for each in threading.enumerate())

    together = threading.Barrier(4)
    queue = WorkQueue(lambda key, urgent: together.wait(10), 3)
    queue.start(8, "tested")
    assert threads() == 0
    for key in "abc":
        queue.add(key)
    together.wait(10)
    queue.close()
    eventually(lambda: threads() == 0)


def test_writers_take_turns_and_urgent_ones_go_first():
    pool, order, go = FairPool(1), [], threading.Event()
    batches = [
        ([go.wait], False),
        *(([lambda name=name: order.append(name)] * 3, name == "u") for name in "abu"),
    ]
    callers = []
    for number, (tasks, urgent) in enumerate(batches):
        callers.append(threading.Thread(target=pool.run, args=(tasks,), kwargs={"urgent": urgent}))
        callers[-1].start()
        eventually(lambda number=number: pool._unfinished == 1 + 3 * number)
    go.set()
    for each in callers:
        each.join()
    pool.close()
    assert "".join(order) == "uuuababab"


def test_a_released_slot_goes_to_whoever_has_waited():
    slots = Slots(1)
    slots.acquire()
    waiter = threading.Thread(target=slots.acquire)
    waiter.start()
    eventually(lambda: slots._waiting)
    slots.release()
    assert not slots.acquire(timeout=0)
    waiter.join()
