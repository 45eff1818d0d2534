"""Messages reach a receiver as text, and no receiver holds anything up or gets its URL into the log."""

import json
import logging
import re
import sys
import threading
from contextlib import closing

import pytest
import requests

from raysync.masking import remember_secret
from raysync.problems import Failure
from raysync.sync.notify.plain_text import plain_line
from raysync.sync.notify.receivers import MOST_WAITING, Delivery, Message, Outbox, Receiver, Tone, receivers_at
from tests.support.receiver import TOKEN, LoopbackReceiver
from tests.support.waiting import eventually

MARKUP = (
    "@channel @everyone @here <!here> <@U123> <@&42> <at>ada</at> <users/all> @**all** &#64;all &lt;!here&gt; "
    "**bold** _slanted_ __under__ ~~gone~~ ||spoiler|| `code` <b>html</b> :tada: {{DATE(x)}} "
    "[click](https://example.com/a) ![i](x) <https://example.com|click> www.example.com"
)
ACTIVE = re.compile(r"@\w|[<*~`]|&#|\]\(|://|www\.|\|\||\{\{|:tada:|(?<!\w)_|__")
SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
DISCORD = f"discord://{'1' * 24}/{'t' * 64}"
CHATS = {
    "slack": SLACK,
    "slack-markdown": f"{SLACK}?format=markdown",
    "slack-blocks": f"{SLACK}?blocks=yes",
    "discord": DISCORD,
    "discord-embeds": f"{DISCORD}?format=markdown",
    "teams": "workflows://127.0.0.1/workflow/signature",
    "mattermost": "mmost://127.0.0.1/token",
    "google-chat": "gchat://workspace/key/token",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/100",
}


@pytest.fixture
def payloads(monkeypatch):
    """Stands in for the transport, so that nothing leaves the process."""
    bodies = []

    def send(session, request, **_):
        bodies.append(json.loads(request.body))
        reply = requests.Response()
        reply.status_code, reply._content = 200, b"ok" if "slack" in request.url else b'{"ok": true}'
        return reply

    monkeypatch.setattr(requests.Session, "send", send)
    return bodies


def texts_in(value):
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in texts_in(each)]
    return [value] if isinstance(value, str) else []


def message(text):
    return Message("a title", text, Tone.FAILURE)


@pytest.mark.parametrize("url", CHATS.values(), ids=CHATS)
def test_no_mention_markup_or_link_reaches_a_chat(url, payloads):
    (receiver,) = receivers_at([url])
    assert receiver.send(message(f"Subject: {plain_line(MARKUP, 1000)}"))

    (payload,) = payloads
    (text,) = (each for each in texts_in(payload) if "everyone" in each)
    assert ACTIVE.findall(text[text.index("Subject") :]) == []
    assert not re.search(r'mention|"entities"', json.dumps(payload))


def test_ordinary_text_is_left_as_it_is():
    text = 'clusters/a.yaml:31:7: group "gpu": RAY_ADDRESS (ray:2.52.0) 2Gi -> 4Gi & more'
    assert plain_line(text, 200) == text


def test_a_line_is_masked_before_it_is_changed_or_cut():
    remember_secret("p@ss_*word*_long")
    assert "word" not in plain_line("refused:\n# p@ss_*word*_long", 22)
    assert plain_line("a\n# b", 22) == "a # b"


def test_a_bad_url_is_named_by_its_place_and_not_shown(caplog):
    with pytest.raises(Failure, match="URL 2 of 2 is not one that Apprise can use") as raised:
        receivers_at([SLACK, f"slak://{TOKEN}"])
    assert TOKEN not in str(raised.value) + caplog.text


def test_without_the_extra_only_notify_fails_and_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert receivers_at([]) == []
    with pytest.raises(Failure, match=r"raysync\[notify\]"):
        receivers_at([SLACK])


def test_a_refusal_is_counted_and_logged_without_the_url(caplog):
    caplog.set_level(logging.DEBUG, "raysync")
    counted = []
    with closing(LoopbackReceiver(status=500)) as server:
        (receiver,) = receivers_at([server.url])
        with closing(Outbox(receiver, counted.append)) as outbox:
            outbox.put(message("text"))
            eventually(lambda: "URL 1 of 1 (JSON) did not take" in caplog.text)
    assert counted == [Delivery.FAILED]
    assert TOKEN not in caplog.text


def test_a_receiver_that_raises_still_gets_the_next_message(caplog):
    def send(sent):
        if sent.body == "first":
            raise ValueError(TOKEN)
        return True

    counted = []
    with closing(Outbox(Receiver("one", send), counted.append)) as outbox:
        outbox.put(message("first"))
        outbox.put(message("second"))
        eventually(lambda: counted == [Delivery.FAILED, Delivery.SENT])
    assert TOKEN not in caplog.text


def test_only_the_newest_messages_wait_for_a_stuck_receiver(caplog):
    got, counted, unstuck = [], [], threading.Event()

    def send(sent):
        got.append(int(sent.body))
        return unstuck.wait()

    with closing(Outbox(Receiver("one", send), counted.append)) as outbox:
        outbox.put(message("0"))
        eventually(lambda: got)
        for number in range(1, MOST_WAITING + 11):
            outbox.put(message(str(number)))
        unstuck.set()
        eventually(lambda: got == [0, *range(11, MOST_WAITING + 11)])
    assert counted.count(Delivery.DROPPED) == 10
    assert caplog.text.count("too slow") == 1
