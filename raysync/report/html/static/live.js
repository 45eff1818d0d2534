// Keeps the page current. It asks for its own address again and changes only what differs, which is why scroll,
// focus, selected text and open details survive. The pages work without it, and then need a reload.
"use strict";

const PAUSE_MS = 500;
const PATIENCE_MS = 5000;
// The parts of the page that the server decides on.
const LIVE_PARTS = ["bar", "stale", "main"];

let shown = { address: null, tag: null };
let lastAnswer = new Date();
let wake = () => {};
let isAskedAgain = false;

function morph(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  if (node.isEqualNode(wanted)) return;
  // The reader decides what is open, and what a field holds.
  const isTheReaders = (name) => name === "open" || name === "selected" || (name === "value" && node.type === "search");
  for (const { name } of [...node.attributes]) {
    if (!wanted.hasAttribute(name) && !isTheReaders(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value && !isTheReaders(name)) node.setAttribute(name, value);
  }
  const chosen = node.value;
  if (!node.matches(".copy")) morphChildren(node, wanted);
  if (node.matches("select") && node.value !== chosen) node.value = chosen;
}

// Pairs children by their id, and the others by their tag, in order.
function morphChildren(parent, wanted) {
  const keyOf = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const unpaired = new Map();
  for (const child of parent.childNodes) {
    if (!unpaired.has(keyOf(child))) unpaired.set(keyOf(child), []);
    unpaired.get(keyOf(child)).push(child);
  }
  const children = [...wanted.childNodes].map((each) => {
    const match = unpaired.get(keyOf(each))?.shift();
    if (match) morph(match, each);
    return match ?? each;
  });
  for (const left of [...unpaired.values()].flat()) left.remove();

  // A node that moves loses the focus, so the others are placed around it.
  const focused = children.find((each) => each.contains(document.activeElement));
  let cursor = parent.firstChild;
  for (const child of children) {
    if (child === focused || child === cursor) cursor = child.nextSibling;
    else parent.insertBefore(child, cursor);
  }
}

function ago(moment) {
  const minutes = Math.floor((Date.now() - moment) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / (24 * 60))} days ago`;
}

function tellTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.title ||= moment.toLocaleString();
    if (time.textContent !== ago(moment)) time.textContent = ago(moment);
  }
}

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  if (!LIVE_PARTS.every((id) => page.getElementById(id))) throw new Error("something else has answered");
  tellTimes(page);
  document.title = page.title;
  for (const id of LIVE_PARTS) morph(document.getElementById(id), page.getElementById(id));
}

async function refresh() {
  const address = location.pathname + location.search;
  const headers = shown.address === address && shown.tag ? { "If-None-Match": shown.tag } : {};
  const reply = await fetch(address, { headers, cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  if (reply.status === 304) return;
  if (reply.status !== 200 && reply.status !== 404) throw new Error(`status ${reply.status}`);
  const html = await reply.text();
  // The reader may have typed on meanwhile.
  if (address !== location.pathname + location.search) return;
  show(html);
  shown = { address, tag: reply.headers.get("ETag") };
}

async function keepCurrent() {
  const banner = document.getElementById("gone");
  for (;;) {
    isAskedAgain = false;
    if (!document.hidden) {
      try {
        await refresh();
        lastAnswer = new Date();
        banner.hidden = true;
      } catch {
        if (banner.hidden) document.getElementById("gone-since").textContent = `at ${lastAnswer.toLocaleTimeString()}`;
        banner.hidden = false;
      }
      tellTimes(document);
    }
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, isAskedAgain ? 0 : PAUSE_MS);
    });
  }
}

function refreshNow() {
  isAskedAgain = true;
  wake();
}

function search(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
  history.replaceState(null, "", query ? `?${query}` : location.pathname);
  refreshNow();
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Browsers offer the clipboard only over HTTPS and on loopback.
  const isCopied = await Promise.resolve()
    .then(() => navigator.clipboard.writeText(code.textContent))
    .then(() => true, () => document.execCommand("copy"));
  const announcer = document.getElementById("announcer");
  button.textContent = announcer.textContent = isCopied ? "Copied" : "Selected";
  setTimeout(() => ([button.textContent, announcer.textContent] = ["Copy", ""]), 1500);
}

document.addEventListener("input", (event) => event.target.form && search(event.target.form));
document.addEventListener("submit", (event) => {
  event.preventDefault();
  search(event.target);
});
document.addEventListener("click", (event) => event.target.matches(".copy") && copy(event.target));
document.addEventListener("visibilitychange", refreshNow);

document.documentElement.classList.add("with-script");
tellTimes(document);
keepCurrent();
