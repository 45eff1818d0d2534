"""init only adds to a raysync.yaml."""

import pytest
import yaml

from raysync.init.editing import extended
from raysync.problems import Failure

ADDED = {"restartOnConfig": True, "kinds": ["Role"], "releases": [{"name": "b", "values": [{"x": "1\n2\n"}]}]}
FORMS = [
    "",
    "# Only a comment",
    "kinds: [RayJob]  # jobs\nreleases: []",
    "kinds: [RayJob,\n  # more soon\n]\n",
    "kinds:\n- RayJob  # jobs\n\n# the releases\nreleases:\n    -   name: a\n        values: [a.yaml]\n# end\n",
    "releases:\n  - name: a\n    values:\n      - script: |\n          # no comment\n          run\nkinds: []\n",
    "releases: &all\n  - &a {name: a}\n  - *a\n",
    '{"kinds": ["RayJob"], "releases": [{"name": "a"}]}',
    "---\nkinds: [RayJob]\n---\nreleases:\n  - name: a\n...\n",
    "kinds:\r\n  - RayJob\r\n# é\r\n",
    "  kinds:\n    - RayJob",
]


def meaning(data):
    return {key: value for document in yaml.safe_load_all(data) for key, value in (document or {}).items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", FORMS)
def test_every_byte_stays_and_the_file_means_both(text, encoding):
    old = text.encode(encoding)
    new = extended(old, ADDED, "raysync.yaml")

    remaining = iter(new)
    assert all(byte in remaining for byte in old)
    lists = {key: meaning(old).get(key, []) + ADDED[key] for key in ("kinds", "releases")}
    assert meaning(new) == {"restartOnConfig": True, **lists}


def test_text_that_kubernetes_would_read_as_something_else_is_quoted():
    assert extended(b"", {"substitute": {"A": "y", "B": "1e3"}}, "") == b'substitute:\n  A: "y"\n  B: "1e3"\n'


def test_an_addition_that_would_change_what_is_there_is_refused():
    with pytest.raises(Failure, match=r"raysync.yaml: .* Add this yourself: \{kinds: \[Role\]\}"):
        extended(b"substitute:\n  A: |\n    no line break", {"kinds": ["Role"]}, "raysync.yaml")
