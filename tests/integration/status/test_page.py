"""`status -o html` in a real browser."""

import json
import os
import re
import subprocess
import threading
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.chromium import CHROMIUM, FLAGS, needs_chromium
from tests.support.health import HOSTILE, causes, only, say_in_logs
from tests.support.manifests import cluster, group
from tests.support.waiting import eventually

pytestmark = needs_chromium

# The page may run no script, so one around it does the measuring.
FRAME = """<link rel="icon" href="data:,"><pre></pre><iframe src="/page" width="%d" height="900" onload="
const page = this.contentDocument, all = (within, selector) => [...within.querySelectorAll(selector)];
const bars = track => all(track, 'rect').map(bar => {
  const box = bar.getBoundingClientRect(), whole = track.getBoundingClientRect();
  return {phase: bar.classList[0], start: (box.left - whole.left) / whole.width,
          end: (box.right - whole.left) / whole.width,
          height: box.height, colour: getComputedStyle(bar).fill, room: whole.width};
});
document.querySelector('pre').textContent = JSON.stringify({
  title: page.title, text: page.body.innerText, rows: all(page, '.track').map(bars),
  active: all(page, 'script, img, link, a, [src], [href]').length,
  loaded: this.contentWindow.performance.getEntriesByType('resource').length,
  overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth});
"></iframe>"""


def measured(page, profile, width=1000):
    """What the browser made of the page, and the paths that it asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write((page if self.path == "/page" else FRAME % width).encode())

        def log_message(self, *_):
            """Requests are recorded, so they need not be printed."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = ["--headless", *FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        try:
            command = [CHROMIUM, *flags, "--dump-dom", f"http://127.0.0.1:{server.server_port}/"]
            dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        finally:
            server.shutdown()
    return json.loads(unescape(re.search(r"<pre>(.*?)</pre>", dom, re.DOTALL)[1])), asked


@pytest.mark.parametrize("width", [1000, 380])
def test_the_page_draws_the_bars_in_proportion_and_loads_nothing(app, raysync, tmp_path, width):
    app.up(cluster(group("gpu", annotations={"sandbox.raysync.dev/pull-seconds": "3"}), group("cpu")))
    timeline = only(raysync, "--timeline")["timeline"]
    seen, asked = measured(raysync("status", "-o", "html").out, tmp_path / "profile", width)

    assert (asked, seen["loaded"], seen["active"], seen["overflows"]) == (["/", "/page"], 0, 0, False)
    assert f"Critical path: {timeline['criticalPath']}." in seen["text"]
    length = max(row["spans"][-1]["end"] for row in timeline["rows"])
    assert length >= 3
    for row, bars in zip(timeline["rows"], seen["rows"], strict=True):
        for span, bar in zip(row["spans"], bars, strict=True):
            assert bar["phase"] == span["phase"]
            assert [bar["start"], bar["end"]] == pytest.approx([span["start"] / length, span["end"] / length], abs=0.01)
            assert (bar["height"] > 10, bar["room"] > 100, bar["colour"].startswith("rgb(")) == (True, True, True)


def test_hostile_text_stays_text(app, raysync, proxy, tmp_path):
    say_in_logs(proxy, f"{HOSTILE}\nnaïve {'x' * 300}")
    app.write(cluster(group(fault="crash"))).apply()
    eventually(lambda: causes(raysync) == ["crash"])
    seen, asked = measured(raysync("status", "-o", "html").out, tmp_path / "profile")

    assert "</pre><script>document.title='ran'</script><img src=picture.png>\nnaïve" in seen["text"]
    assert (asked, seen["title"], seen["active"], seen["overflows"]) == (["/", "/page"], "raysync status", 0, False)
