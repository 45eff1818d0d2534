import json
import random

import pytest

from raysync import limits
from raysync.document import Source
from raysync.problems import errors_in
from raysync.source import parse
from raysync.spec import load
from tests.support.cases import case

CLEAN = "kind: RayCluster\nmetadata:\n  name: é\nspec:\n  items: [1, two]\n"
BODY = {"kind": "RayCluster", "metadata": {"name": "é"}, "spec": {"items": [1, "two"]}}


def parsed(data):
    return parse(data.encode() if isinstance(data, str) else data, "a.yaml")


def bodies(data):
    documents, problems = parsed(data)
    assert problems == []
    return [document.body for document in documents]


def errors_of_loading(text):
    documents, problems = parsed(text)
    return errors_in(load(Source(tuple(documents), tuple(problems)), "default").problems)


def test_the_scalars_case_is_read_as_kubectl_reads_it():
    text = case("yaml-scalars", "before.yaml")
    pod = bodies(text)[0]["spec"]["workerGroupSpecs"][0]["template"]["spec"]
    assert [each["value"] for each in pod["containers"][0]["env"]] == [
        "12:30",
        "2025-01-15",
        "2025-01-15T10:00:00Z",
        "=",
    ]
    assert pod["enableServiceLinks"] is False
    assert repr(pod["terminationGracePeriodSeconds"]) == "100"
    assert errors_of_loading(text) == []


def test_the_scalars_case_is_invalid_until_it_is_quoted():
    text = case("yaml-scalars", "after.yaml")
    errors = errors_of_loading(text)
    assert [error.field.rpartition("].env")[2] for error in errors] == ["[4].value", "[5].value", "[6].value"]
    for error, value in zip(errors, ("y", "1e3", "089"), strict=True):
        assert text.split("\n")[error.line - 1].strip() == f"value: {value}"
        text = text.replace(f"value: {value}\n", f'value: "{value}"\n')
    assert errors_of_loading(text) == []


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("y", True),
        ("Off", False),
        ("oN", "oN"),
        ("~", None),
        ("", None),
        ("0644", 420),
        ("0o17", 15),
        ("-0x1F", -31),
        ("0b11", 3),
        ("089", 89),
        ("1_000", 1000),
        ("1e3", 1000),
        ("1.10", 1.1),
        (".5", 0.5),
        ("2.52.0", "2.52.0"),
        ("1e999", "1e999"),
        ("500m", "500m"),
        ("'1'", "1"),
        ("!!str 1", "1"),
        ("!!int '1'", 1),
        ("!!binary aGk=", "hi"),
        ("!unknown 1", "1"),
    ],
)
def test_a_scalar_means_what_it_means_to_kubernetes(text, value):
    assert repr(bodies(f"a: {text}")) == repr([{"a": value}])


def test_keys_become_text():
    assert bodies("{1: a, on: b, 1.5: c}") == [{"1": "a", "true": "b", "1.5": "c"}]


UNTIDY = {
    "empty documents": f"---\n# nothing\n---\n{CLEAN}...\n---\n",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "joined marked files": f"\ufeff---\n\ufeff{CLEAN}",
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "JSON": json.dumps(BODY),
    "JSON with tabs": json.dumps(BODY, indent="\t"),
    "List": json.dumps({"kind": "List", "items": [{"kind": "List", "items": [BODY]}]}),
    "merge key": "<<: [{kind: RayCluster}, {kind: Other, spec: 1}]\nmetadata: {name: é}\nspec: {items: [1, two]}",
}


@pytest.mark.parametrize("form", UNTIDY)
def test_an_untidy_file_equals_the_clean_one(form):
    assert bodies(UNTIDY[form]) == [BODY]


def test_json_values_may_follow_each_other_and_hold_any_character():
    body = {"a": "😀\x7f\u2028\\ud83d/"}
    assert bodies(json.dumps(body) + json.dumps(body, ensure_ascii=False)) == [body, body]


def test_the_items_of_a_typed_list_get_its_type():
    found = bodies("apiVersion: ray.io/v1\nkind: RayClusterList\nitems:\n- spec: {}")
    assert found == [{"apiVersion": "ray.io/v1", "kind": "RayCluster", "spec": {}}]


def test_aliases_are_copies():
    [body] = bodies("a: &x {b: [1]}\nc: *x")
    assert body["a"] == body["c"] and body["a"]["b"] is not body["c"]["b"]


def test_a_merge_that_overrides_a_written_key_is_a_warning():
    [document], [problem] = parsed("a: 1\n<<: {a: 2}")
    assert (document.body, problem.is_error, problem.line) == ({"a": 2}, False, 1)


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        ("a: 1\nb: 2\na: hunter2", 3, 'duplicate key "a", first set on line 1'),
        ("a:\n\tb: hunter2", 2, "tab"),
        ("a: 1\n<<<<<<< HEAD\nb: hunter2\n=======\n>>>>>>> x", 2, "merge-conflict"),
        ("a: 1\nb: {{ .Values.hunter2 }}", 2, "not been rendered"),
        ("{{- if .Values.on }}\na: 1\n{{- end }}", 1, "not been rendered"),
        ("kind: RayCluster\nimage: 'ray:{{ tag }}'", 2, "not been rendered"),
        ("a: 'hunter2\nb: 1\n", 1, "invalid YAML"),
        ("a: 1\nb: hunter2: c", 2, "invalid YAML"),
        ("a:\xa0hunter2\nb: 1", 1, "no-break"),
        ("a: 1\nb:\xa0hunter2\nc: 1", 2, "no-break"),
        ("```yaml\na: hunter2\n```", 1, "Markdown"),
        ("a: *hunter2", 1, "names no anchor"),
        ("a: &x [*x]", 1, "names no anchor"),
        ("a: 1\nb: \x00", 2, "control character"),
        (b"a: 1\nb: \xff", 2, "not valid UTF-8"),
        ("a: .inf", 1, "infinite"),
        ("a: !!int hunter2", 1, "tag"),
        ("<<: 1", 1, "only merge mappings"),
        ("kind: List\nitems: {a: 1}", 2, "list of items"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", 1, "Git LFS"),
    ],
)
def test_a_broken_file_names_its_line_and_cause_but_no_value(data, line, cause):
    documents, [problem] = parsed(data)
    assert (documents, problem.file, problem.line, problem.is_error) == ([], "a.yaml", line, True)
    assert cause in problem.cause and problem.remedy and "hunter2" not in str(problem)


def test_a_duplicate_key_spoils_only_its_document():
    documents, problems = parsed(f"a: 1\na: 2\n---\n{CLEAN}")
    assert ([document.body for document in documents], len(problems)) == ([BODY], 1)


def test_other_programs_templates_in_strings_are_kept():
    assert bodies("kind: ConfigMap\ndata: {a: '{{ .Values.x }}'}")[0]["data"] == {"a": "{{ .Values.x }}"}


def test_a_field_knows_its_line_or_that_of_its_parent():
    documents, _ = parsed(
        "a: 1\n---\nkind: List\nitems:\n- base: &b\n    x: 1\n  use:\n    <<: *b\n    z: [1,\n      2]"
    )
    paths = [(), ("use", "x"), ("use", "z", 1), ("use", "missing")]
    assert [documents[1].line_of(path) for path in paths] == [5, 6, 10, 7]


PAST_A_LIMIT = {
    "larger than": lambda: b" " * (limits.FILE_BYTES + 1),
    "documents": lambda: "---\n" * (limits.DOCUMENTS_PER_FILE + 1),
    "nested": lambda: '{"a":' * 100_000,
    "aliases expand": lambda: "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
}


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(cause):
    documents, [problem] = parsed(PAST_A_LIMIT[cause]())
    assert documents == [] and cause in problem.cause


def test_a_mutated_file_gives_json_or_problems_and_never_a_traceback():
    chance = random.Random(1)
    seeds = [case("yaml-scalars", "after.yaml"), json.dumps(BODY), UNTIDY["merge key"], UNTIDY["List"]]
    pieces = [
        *"{}[]:,-?&*!|>'\"%#\t\n\r\\\x85\ufeff",
        "<<: ",
        "&a ",
        "*a ",
        "!!int ",
        "\n---\n",
        "{{",
        "\\ud800",
        ".nan",
    ]
    for _ in range(2000):
        text = chance.choice(seeds)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(pieces) + text[at + chance.randrange(4) :]
        documents, problems = parsed(text)
        assert all(problem.file == "a.yaml" and problem.remedy for problem in problems), text
        for document in documents:
            assert json.loads(json.dumps(document.body, allow_nan=False)) == document.body, text
            assert document.line_of(("spec",)) > 0, text
