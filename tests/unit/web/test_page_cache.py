import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from raysync.web.page_cache import PageCache, ReadyPage
from raysync.web.routes import Page

PAGE = Page(200, "text/html", b"page")


def test_viewers_of_one_page_share_a_rendering_and_hold_up_no_other_page():
    cache, began, may_end, renderings = PageCache(), threading.Event(), threading.Event(), []

    def slowly():
        renderings.append(1)
        began.set()
        assert may_end.wait(30)
        return PAGE

    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(cache.get, "slow", 1, slowly) for _ in range(4)]
        assert began.wait(30)
        assert cache.get("other", 1, lambda: PAGE).page == PAGE
        may_end.set()
    assert [each.result().page for each in waiting] == [PAGE] * 4
    assert renderings == [1]


def test_a_request_that_was_overtaken_gets_the_later_page():
    cache = PageCache()
    cache.get("/", 2, lambda: PAGE)
    assert cache.get("/", 1, lambda: pytest.fail("rendered again")).page == PAGE


@pytest.mark.parametrize("bound", [{"most_pages": 2}, {"most_bytes": 2 * ReadyPage.of(PAGE).size}])
def test_the_page_that_was_asked_for_longest_ago_makes_room(bound):
    cache, rendered = PageCache(**bound), []
    for key in "abacab":
        cache.get(key, 1, lambda key=key: rendered.append(key) or PAGE)
    assert rendered == list("abcb")
