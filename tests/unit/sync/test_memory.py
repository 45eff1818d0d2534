from types import SimpleNamespace

from raysync.sync import memory


def test_a_new_commit_puts_a_collection_off_but_not_for_ever(monkeypatch):
    now, collected_at = 0, []
    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(memory, "gc", SimpleNamespace(collect=lambda: collected_at.append(now)))
    collector = memory.Collector()
    for now in range(0, 1000, 30):
        collector.collect_if_due(is_busy=now != 90)
    assert collected_at == [90, 690]
