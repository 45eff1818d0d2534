"""Adds to the text of a raysync.yaml. Every byte that was there stays, comments included."""

import codecs
from typing import Any

import yaml

from raysync.document import Json
from raysync.problems import Failure, Problem, errors_in
from raysync.source.yaml.parsing import parse
from raysync.yaml_reader.quoting import represent_text

_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF8: "utf-8"}
_NO_FOLDING = 1 << 20


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, _data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indents a list under its key, as the docs do."""
        super().increase_indent(flow, False)


_Dumper.add_representer(str, represent_text)


def extended(data: bytes, additions: Json, file: str) -> bytes:
    """A key that the file lacks is added. A list or mapping that it has gains the given items."""
    mark, encoding = _encoding_of(data)
    text = data.removeprefix(mark).decode(encoding)
    for key, value in additions.items():
        position, addition = _insertion(text, key, value)
        text = text[:position] + (addition.replace("\n", "\r\n") if "\r\n" in text else addition) + text[position:]
    result = mark + text.encode(encoding)
    if _meaning(result) != _joined(_meaning(data) or {}, additions):
        remedy = f"Add this yourself: {_dump(additions, flow=True)}"
        raise Failure([Problem("this file is written in a way that cannot be added to", remedy, file)])
    return result


def with_lines(data: bytes, lines: str) -> bytes:
    mark, encoding = _encoding_of(data)
    text = data.removeprefix(mark).decode(encoding)
    return data + (lines if not text or text.endswith("\n") else f"\n{lines}").encode(encoding)


def _encoding_of(data: bytes) -> tuple[bytes, str]:
    mark = next((each for each in _ENCODINGS if data.startswith(each)), b"")
    return mark, _ENCODINGS.get(mark, "utf-8")


def _meaning(data: bytes) -> Json | None:
    documents, problems = parse(data, "")
    total: Json = {}
    for document in documents:
        total = _joined(total, document.body if isinstance(document.body, dict) else {})
    return None if errors_in(problems) else total


def _joined(old: Json, new: Json) -> Json:
    joined = dict(old)
    for key, value in new.items():
        if isinstance(old.get(key), list):
            value = old[key] + value
        elif isinstance(old.get(key), dict):
            value = old[key] | value
        joined[key] = value
    return joined


def _insertion(text: str, key: str, value: Any) -> tuple[int, str]:
    roots = [node for node in yaml.compose_all(text, yaml.SafeLoader) if isinstance(node, yaml.MappingNode)]
    existing = [node for root in roots for name, node in root.value if name.value == key]
    if existing and isinstance(existing[-1], yaml.CollectionNode):
        return _at_end_of(text, existing[-1], value)
    if roots:
        return _at_end_of(text, roots[-1], {key: value})
    return _as_lines(text, len(text), {key: value}, 0)


def _at_end_of(text: str, node: yaml.CollectionNode, items: Any) -> tuple[int, str]:
    """A node's own end lies after any comments that follow it, so its last token is looked for."""
    tokens = [
        token
        for token in yaml.scan(text, yaml.SafeLoader)
        if node.start_mark.index <= token.start_mark.index < token.end_mark.index <= node.end_mark.index
    ]
    if node.flow_style:
        last = tokens[-2]
        separator = ", " if node.value and not isinstance(last, yaml.FlowEntryToken) else ""
        return last.end_mark.index, separator + _dump(items, flow=True)[1:-1]
    end = tokens[-1].end_mark
    line_end = text.find("\n", end.index) + 1 or len(text)
    first = next(token for token in tokens if not isinstance(token, yaml.AnchorToken | yaml.TagToken))
    return _as_lines(text, line_end if end.column else end.index, items, first.start_mark.column)


def _as_lines(text: str, position: int, items: Any, indent: int) -> tuple[int, str]:
    lines = "".join(f"{' ' * indent}{line}\n" for line in _dump(items, flow=False).split("\n"))
    return position, lines if not position or text[position - 1] == "\n" else f"\n{lines}"


def _dump(items: Any, flow: bool) -> str:
    text = yaml.dump(items, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, width=_NO_FOLDING)
    return text.removesuffix("...\n").removesuffix("\n")
