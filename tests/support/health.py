from tests.support.proxy import Reply

HOSTILE = (
    "\x1b[2J\x1b]0;title\x07\x9b31m\u202e[bold]still text[/bold] pass\x1b[0mword=hunter2\n"
    "::error::``` </pre><script>document.title='ran'</script><img src=picture.png>"
)


def only(raysync, *words):
    (found,) = raysync("status", "-o", "json", *words).json["clusters"]
    return found


def causes(raysync, *words):
    return [each["code"] for each in only(raysync, *words)["causes"]]


def say_in_logs(proxy, text):
    proxy.intercept = lambda request: Reply(200, text) if request.path.endswith("/log") else None
