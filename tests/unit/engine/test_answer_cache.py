"""How long the API server's answers are reused."""

from types import SimpleNamespace

from raysync.engine import answer_cache


def test_a_plan_can_be_made_again_from_several_slow_answers_while_quick_ones_expire(monkeypatch):
    clock, asked = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(answer_cache, "time", SimpleNamespace(monotonic=lambda: clock.now))
    cache = answer_cache.AnswerCache()

    def ask(question, seconds):
        asked.append(question)
        clock.now += seconds

    for _ in range(2):
        for question, seconds in (("head", 12), ("quota", 0), ("gpu", 12), ("cpu", 12)):
            cache.shared(question, lambda question=question, seconds=seconds: ask(question, seconds))
    assert asked == ["head", "quota", "gpu", "cpu", "quota"]
