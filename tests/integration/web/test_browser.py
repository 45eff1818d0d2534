"""The web view in a real browser."""

import re
import shlex
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from raysync.sandbox.ray import ACTOR, JOB
from tests.integration.web.browser_fleet import HOSTILE_EVENT, HOSTILE_SUBJECT, NAMESPACE, running_fleet
from tests.support.chromium import CHROMIUM, FLAGS, needs_chromium
from tests.support.manifests import cluster, group, head
from tests.support.proxy import Proxy

pytestmark = needs_chromium

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 380, "height": 700}
# The themes differ only in colour, so the second needs only the rules about that.
AXE_RULES = {"light": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"], "dark": ["cat.color"]}
PATIENCE_MS = 45_000
# Some tests ask for a page that does not exist, or stop the server.
FAILED_LOAD = re.compile(r"Failed to load resource: (.* 404 |net::ERR_(CONNECTION_|EMPTY_RESPONSE))")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running_fleet(tmp_path_factory.mktemp("fleet")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser):
    """Fails its test if a page asks another server for anything, breaks its policy, or has an error."""
    faults = []

    def on_console(message):
        is_expected = FAILED_LOAD.match(message.text) and "/static/" not in message.location["url"]
        if message.type in ("error", "warning") and not is_expected:
            faults.append(message.text)

    def on_request(request):
        if not request.is_navigation_request() and urlsplit(request.url)[:2] != urlsplit(request.frame.url)[:2]:
            faults.append(f"asked for {request.url}")

    with browser.new_context(viewport=DESKTOP, permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = context.new_page()
        # The browser reports a breach of the content security policy on the console.
        opened.on("console", on_console)
        opened.on("request", on_request)
        opened.on("pageerror", lambda error: faults.append(str(error)))
        yield opened
    assert faults == []


@pytest.fixture
def proxy(fleet, tmp_path):
    with closing(Proxy(fleet.sandbox, NAMESPACE, tmp_path / "kubeconfig")) as running:
        yield running


@pytest.fixture
def serve(fleet):
    """Starts servers that end with the test."""
    started = []

    def start(*flags, **options):
        run, url = fleet.serve(*flags, **options)
        started.append(run)
        return run, url

    yield start
    for run in started:
        run.kill()


def cluster_url(fleet, name):
    return f"{fleet.url}raycluster/{NAMESPACE}/{name}"


def heading(page, name):
    return page.get_by_role("heading", name=name)


def section(page, title):
    return page.locator("section").filter(has=heading(page, title))


def pod_card_saying(page, text):
    return page.get_by_role("listitem").filter(has=page.get_by_text(text, exact=True))


def pod_card(page, pod):
    return pod_card_saying(page, pod["metadata"]["name"])


def listed(page):
    return page.get_by_role("rowheader").get_by_role("link")


def mark_document(page):
    page.evaluate("window.isFirstLoad = true")


def was_reloaded(page):
    return not page.evaluate("window.isFirstLoad")


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"the Tab key does not reach {target}")


def layout_faults(page):
    """What axe finds, and any sideways scrolling, in both themes and at both widths."""
    found = []
    page.evaluate(Axe().axe_script)
    for viewport in (DESKTOP, PHONE):
        page.set_viewport_size(viewport)
        where = f"{urlsplit(page.url).path} at {viewport['width']} px"
        if page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth"):
            found.append(f"{where} scrolls sideways")
        for theme, tags in AXE_RULES.items():
            page.emulate_media(color_scheme=theme, reduced_motion="reduce")
            options = {
                "runOnly": tags,
                "rules": {"color-contrast-enhanced": {"enabled": False}},
                "resultTypes": ["violations"],
                "preload": False,
            }
            for rule in page.evaluate("options => axe.run(options).then(found => found.violations)", options):
                found += [f"{where}, {theme}: {rule['id']}: {node['html'][:150]}" for node in rule["nodes"][:3]]
    return found


def test_a_pushed_commit_is_followed_through_a_roll_without_a_reload(page, fleet):
    page.goto(cluster_url(fleet, "to-roll"))
    expect(heading(page, "The latest commit is live here")).to_be_visible()
    mark_document(page)
    busy = fleet.pods("to-roll")[0]
    fleet.set_work(busy, ACTOR, "Learner")
    expect(pod_card(page, busy)).to_contain_text("actor Learner")

    commit = fleet.push("Give the workers more memory", cluster(group(replicas=4, memory="3Gi"), name="to-roll"))
    expect(page.locator("#verdict")).to_contain_text(f"{commit[:7]} Give the workers more memory")
    expect(page.get_by_text("Rolling: 3 of 4 updated")).to_be_visible()
    expect(pod_card(page, busy)).to_contain_text("Held")

    fleet.set_work(busy, ACTOR, None)
    expect(heading(page, "The latest commit is live here")).to_be_visible()
    expect(page.get_by_text("Rolling:")).to_have_count(0)
    expect(pod_card(page, busy)).to_have_count(0)
    for pod in fleet.pods("to-roll"):
        expect(pod_card(page, pod)).to_contain_text("Ready")
    expect(section(page, "History")).to_contain_text("Give the workers more memory")
    assert not was_reloaded(page)


def test_a_broken_cluster_comes_first_and_leads_to_its_cause(page, fleet):
    page.goto(fleet.url)
    expect(listed(page).first).to_have_text("broken")
    expect(page.get_by_role("row", name="broken")).to_contain_text("Degraded")
    listed(page).first.click()

    expect(section(page, "no label pool=h100")).to_contain_text("Add such a node, or change the group's resources")
    expect(pod_card(page, fleet.pods("broken")[0])).to_contain_text("o node fits")


def test_a_blocked_change_shows_its_diff_its_stakes_and_a_command_that_works(page, fleet):
    (old_head,) = fleet.pods("to-approve", "head")
    fleet.set_work(old_head, JOB, "tune-7: python tune.py")
    page.goto(cluster_url(fleet, "to-approve"))
    fleet.push("Grow the head", cluster(group(), name="to-approve", head=head(memory="4Gi")))

    blocked = section(page, "Needs consent to replace the head")
    expect(blocked.get_by_role("row", name="resources.limits.memory").get_by_role("cell")).to_have_text(["1Gi", "4Gi"])
    expect(blocked.get_by_role("listitem")).to_contain_text(["3 pods", "tune-7: python tune.py"])
    blocked.get_by_role("button", name="Copy the command").click()
    expect(page.get_by_role("status")).to_have_text("Copied")
    program, *words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert (program, words[0]) == ("raysync", "approve")

    fleet.raysync(*words, "--yes")
    expect(blocked).to_have_count(0)
    expect(heading(page, "The latest commit is live here")).to_be_visible()
    (new_head,) = fleet.pods("to-approve", "head")
    assert new_head["spec"]["containers"][0]["resources"]["limits"]["memory"] == "4Gi"
    expect(section(page, "History")).to_contain_text("admin")


def test_a_held_and_a_draining_worker_show_their_work(page, fleet):
    page.goto(cluster_url(fleet, "held"))
    expect(pod_card_saying(page, "Held")).to_contain_text("actor Trainer")
    expect(pod_card_saying(page, "Draining")).to_contain_text("task preprocess")
    expect(page.get_by_text("Rolling: 2 of 4 updated")).to_be_visible()
    expect(page.get_by_text(re.compile("Waiting for actor .* to end"))).to_contain_text("and for 1 other pod")


def test_the_page_says_when_the_server_or_kubernetes_is_gone_and_recovers(page, fleet, serve, proxy):
    server, url = serve(kubeconfig=proxy.kubeconfig)
    page.goto(url)
    healthy, alert = page.get_by_role("link", name="healthy", exact=True), page.get_by_role("alert")
    gone, stale = alert.get_by_text("The server is not answering"), alert.get_by_text("This page is stale")
    expect(healthy).to_be_visible()
    expect(gone).to_be_hidden()
    mark_document(page)

    server.kill()
    expect(gone).to_be_visible()
    expect(healthy).to_be_visible()
    serve(listen=urlsplit(url).netloc, kubeconfig=proxy.kubeconfig)
    expect(gone).to_be_hidden()
    expect(healthy).to_be_visible()

    expect(stale).to_be_hidden()
    proxy.cut()
    expect(stale).to_be_visible()
    expect(healthy).to_be_visible()
    assert layout_faults(page) == []
    fleet.push("Add a cluster during the outage", cluster(name="newcomer"))
    proxy.restore()
    expect(stale).to_be_hidden()
    expect(page.get_by_role("link", name="newcomer")).to_be_visible()
    assert not was_reloaded(page)


def test_an_update_keeps_scroll_focus_open_details_and_a_half_typed_search(page, fleet):
    def scroll_down():
        page.evaluate("scrollTo(0, 200)")
        assert page.evaluate("scrollY") == 200

    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(cluster_url(fleet, "healthy"))
    summary = page.get_by_text("Open Ray's dashboard")
    summary.click()
    expect(heading(page, "Start-up timeline")).to_be_visible()
    scroll_down()
    top = summary.bounding_box()["y"]
    fleet.push("Change nothing")
    expect(section(page, "The latest commit")).to_contain_text("Change nothing")
    expect(summary).to_be_focused()
    expect(page.get_by_text("port-forward")).to_be_visible()
    assert summary.bounding_box()["y"] == pytest.approx(top, abs=2)

    page.goto(fleet.url)
    search = page.get_by_role("searchbox")
    search.press_sequentially("healy")
    search.press("ArrowLeft")
    fleet.push("Change nothing again")
    expect(page.get_by_role("article")).to_contain_text("Change nothing again")
    page.keyboard.type("th")
    expect(search).to_have_value("healthy")
    expect(listed(page)).to_have_text(["healthy"])


def test_search_and_filters_stay_in_the_address(page, fleet):
    page.goto(fleet.url)
    page.get_by_role("link", name="Need attention").click()
    page.get_by_label("Namespace").select_option(NAMESPACE)
    page.get_by_role("searchbox").fill("h100")

    def expect_the_same_view():
        expect(page).to_have_url(f"{fleet.url}?q=h100&namespace={NAMESPACE}&state=attention")
        expect(listed(page)).to_have_text(["broken"])
        expect(page.get_by_role("searchbox")).to_have_value("h100")
        expect(page.get_by_label("Namespace")).to_have_value(NAMESPACE)

    expect_the_same_view()
    page.reload()
    expect_the_same_view()
    listed(page).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("broken")
    page.go_back()
    expect_the_same_view()

    page.get_by_role("link", name="Clear filters").click()
    page.get_by_label("Kind").select_option("RayService")
    expect(listed(page)).to_have_text(["shop"])


def test_hostile_commit_subjects_events_and_searches_stay_text(page, fleet):
    def expect_text(text):
        expect(page.get_by_role("main")).to_contain_text(text)
        assert page.locator("body script, img").count() == 0
        assert page.title().endswith("raysync")

    page.goto(cluster_url(fleet, "broken"))
    expect_text(HOSTILE_EVENT)
    expect_text(HOSTILE_SUBJECT[:60])
    page.goto(f"{fleet.url}history")
    page.get_by_role("searchbox").fill(HOSTILE_SUBJECT[:60])
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value(HOSTILE_SUBJECT[:60])
    expect_text(HOSTILE_SUBJECT[:60])


def test_the_keyboard_alone_finds_a_cluster_and_copies_its_command(page, fleet):
    page.goto(fleet.url)
    page.keyboard.press("Tab")
    skip = page.get_by_role("link", name="Skip to the content")
    expect(skip).to_be_focused()
    expect(skip).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_be_focused()

    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("ml/blocked\n")
    expect(listed(page)).to_have_text(["blocked"])
    tab_to(page, listed(page))
    expect(listed(page)).not_to_have_css("outline-style", "none")
    page.keyboard.press("Enter")

    tab_to(page, page.get_by_role("button", name="Copy the command raysync approve"))
    page.keyboard.press("Space")
    expect(page.get_by_role("status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").startswith("raysync approve raycluster/ml/blocked ")


def test_every_page_passes_axe_and_fits_a_phone(page, fleet, serve, proxy, tmp_path):
    _, empty = serve("-n", "kube-public")
    fleet.kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "nobody"}}, NAMESPACE)
    proxy.token = fleet.kube.token("nobody", NAMESPACE)
    _, denied = serve(kubeconfig=proxy.kubeconfig)
    report = tmp_path / "status.html"
    report.write_text(fleet.raysync("status", "-A", "--state-namespace", NAMESPACE, "-o", "html").out)
    # Each with a text that shows that the page has filled in.
    pages = {
        fleet.url: "no label pool=h100",
        f"{fleet.url}?q=nowhere": "Nothing matches",
        f"{fleet.url}history": "Add the clusters",
        cluster_url(fleet, "healthy"): "Critical path",
        cluster_url(fleet, "held"): "task preprocess",
        cluster_url(fleet, "blocked"): "nightly: python etl.py",
        cluster_url(fleet, "broken"): "no scale-up",
        cluster_url(fleet, "unheard-of"): "There is no RayCluster ml/unheard-of",
        f"{fleet.url}raycluster/lab/notebooks": "raysync resume",
        f"{fleet.url}rayservice/{NAMESPACE}/shop": "100% of the traffic",
        f"{fleet.url}rayjob/{NAMESPACE}/train": "train-abcde-head",
        empty: "No workloads yet",
        denied: "permission",
        report.as_uri(): "no label pool=h100",
    }
    faults = []
    for url, text in pages.items():
        page.goto(url)
        expect(page.get_by_role("main")).to_contain_text(text)
        for closed in page.locator("summary").all():
            closed.click()
        # Axe would count whatever has scrolled half under the top bar as too small to press.
        page.evaluate("scrollTo(0, 0)")
        faults += layout_faults(page)
    assert not faults, "\n".join(faults)
