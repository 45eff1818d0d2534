import threading
from concurrent.futures import ThreadPoolExecutor

from raysync.lazy import lazy


def test_one_instance_that_waits_for_an_answer_holds_up_no_other():
    both = threading.Barrier(2, timeout=30)

    class Asker:
        @lazy
        def answer(self):
            return both.wait()

    askers = [Asker(), Asker()]
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda asker: asker.answer, askers))
    assert sorted(answers) == [0, 1]
    assert [asker.answer for asker in askers] == answers
