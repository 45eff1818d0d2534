"""The companions that an app has applied, kept in one or more Secrets, its pages. This is a stored format."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

from raysync.document import Json
from raysync.problems import Problem, warning
from raysync.spec.model import Companion, Key, ObjectId
from raysync.state.kinds import INVENTORY_LABEL
from raysync.state.labels import Owner
from raysync.state.record import DECODING_ERRORS, format_of, identity_of, packed, unpacked

FORMAT = 1
DATA_KEY = "inventory.json.gz"


class Entry(Struct, frozen=True):
    api_version: str
    kind: str
    key: Key
    # None if it has left the source, or is too large to keep. Then it is never restored.
    body: Json | None = None

    @property
    def id(self) -> ObjectId:
        return ObjectId.of(self.api_version, self.kind, self.key)

    @property
    def companion(self) -> Companion:
        return Companion(self.key, self.api_version, self.kind, self.body or {}, is_listed=True)

    @property
    def content(self) -> Json:
        place = {"namespace": self.key.namespace, "name": self.key.name}
        return {"apiVersion": self.api_version, "kind": self.kind, **place, "manifest": self.body}


class Page(Struct, frozen=True):
    number: int
    entries: Mapping[ObjectId, Entry]
    uid: str = ""
    version: int = 0


class Inventory(Struct, frozen=True):
    # In the order of their numbers.
    pages: tuple[Page, ...] = ()
    # An entry that was moving when a run died is on two pages. The later page has the newer one.
    entries: Mapping[ObjectId, Entry] = {}
    # If a page cannot be read, the whole inventory is left alone.
    problem: Problem | None = None


def page_key(owner: Owner, number: int) -> Key:
    """Every release refuses such a name in a source. No record has it, since a cluster's name starts with a letter."""
    return Key(owner.state_namespace, f"raysync.{owner.app}.{number}-inventory")


def secret_from(page: Page, owner: Owner) -> Json:
    key = page_key(owner, page.number)
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": INVENTORY_LABEL,
        # Without the app's usual labels, so that no list of an earlier release holds it.
        "metadata": {"name": key.name, "namespace": key.namespace, "labels": {INVENTORY_LABEL: owner.app}},
        "data": packed(
            {"format": FORMAT, "objects": [page.entries[each].content for each in sorted(page.entries)]}, DATA_KEY
        ),
    }


def inventory_from(secrets: Iterable[Json]) -> Inventory:
    pages = []
    for secret in secrets:
        page = _page_from(secret)
        if isinstance(page, Problem):
            return Inventory(problem=page)
        pages.append(page)
    pages.sort(key=lambda page: page.number)
    return Inventory(tuple(pages), {each: entry for page in pages for each, entry in page.entries.items()})


def _page_from(secret: Json) -> Page | Problem:
    meta = secret["metadata"]
    effect = "so companions that left the source are not reported or pruned, and none is restored without Git"
    try:
        content = unpacked(secret, DATA_KEY)
        if (found := format_of(content)) > FORMAT:
            cause = f"the inventory has format {found} and this raysync reads up to {FORMAT}, {effect}"
            return warning(cause, "Upgrade raysync.")
        number = int(re.sub(r".*\.([0-9]+)-inventory", r"\1", meta["name"]))
        return Page(number, {entry.id: entry for entry in map(_entry_from, content["objects"])}, *identity_of(meta))
    except DECODING_ERRORS:
        remedy = f"Run: kubectl delete secret -n {meta['namespace']} {meta['name']}. It is rebuilt from the source."
        return warning(f"the inventory is damaged, {effect}", remedy)


def _entry_from(content: Json) -> Entry:
    names = [content[key] for key in ("apiVersion", "kind", "namespace", "name")]
    if not all(isinstance(each, str) for each in names):
        raise TypeError("an entry's names are not text")
    body = content["manifest"]
    if body is not None:
        metadata = dict(body["metadata"])
        if [body["apiVersion"], body["kind"], metadata.get("namespace", ""), metadata["name"]] != names:
            raise ValueError("an entry holds another object's manifest")
    return Entry(names[0], names[1], Key(names[2], names[3]), body)
