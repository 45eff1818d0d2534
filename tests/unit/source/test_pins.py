"""Which pins a source has."""

import pytest

from raysync.problems import Failure
from raysync.source import Location, read_source
from raysync.spec import load

UID = "3f0c1a52-7e0b-4c1d-9a55-0d6f2b8e4a17"
PIN = f"kubernetes:\n  uid: {UID}\n"
SETTINGS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
FILES = {
    "staging/raysync.yaml": PIN,
    "staging/team/a.yaml": SETTINGS,
    "staging/team/a.values": "head: {}",
    "prod/b.yaml": SETTINGS.replace("name: a", "name: b"),
}


def pins_of(location):
    return [(pin.namespace, pin.uid, pin.line) for pin in read_source(location).pins]


@pytest.mark.parametrize("ref", ["", "HEAD"])
@pytest.mark.parametrize(
    "part",
    [
        {},
        {"path": "staging"},
        {"path": "staging/team"},
        {"path": "staging/team/a.yaml"},
        {"values": ("staging/team/a.values",), "release": "a"},
    ],
)
def test_a_pin_holds_however_its_folder_or_a_part_of_it_is_named(git_repo, ref, part):
    git_repo.commit(FILES)
    assert pins_of(Location(str(git_repo.path), ref, **part)) == [("kube-system", UID, 2)]


def test_a_pin_does_not_reach_a_neighbour_or_into_a_repository(git_repo, tmp_path):
    git_repo.commit(FILES)
    assert pins_of(Location(str(git_repo.path / "prod"))) == []
    (tmp_path / "raysync.yaml").write_text(PIN)
    (tmp_path / "clone/.git").mkdir(parents=True)
    assert pins_of(Location(str(tmp_path / "clone"))) == []


@pytest.mark.parametrize("releases", ["", "releases: []\n"])
def test_a_pin_may_stand_alone_or_beside_releases(tmp_path, releases):
    (tmp_path / "raysync.yaml").write_text(f"{PIN}  namespace: ray\n{releases}")
    desired = load(read_source(Location(str(tmp_path))), "default")
    assert (desired.problems, [pin.namespace for pin in desired.pins]) == ((), ["ray"])


def test_a_pin_in_a_file_of_another_name_is_an_error(tmp_path):
    (tmp_path / "pin.yaml").write_text(PIN)
    [problem] = load(read_source(Location(str(tmp_path))), "default").problems
    assert problem.is_error and "Name the file raysync.yaml" in problem.remedy


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("kubernetes: staging", "kubernetes: must be a mapping"),
        ("kubernetes:", "kubernetes: must be a mapping"),
        ("kubernetes: {uid: staging}", "kubectl get namespace kube-system"),
        ("kubernetes: {context: staging}", "kubernetes.context: unknown field"),
        (f"{PIN}  namespace: A/b", "raysync.yaml:3: kubernetes.namespace"),
        (PIN.replace("kubernetes", "kubernets"), "kubernets: unknown field"),
        (PIN.replace("kubernetes", "cluster"), "cluster: unknown field"),
        (PIN.replace("  uid", "uid"), "must be a mapping"),
        (f"{PIN}releases: [", "raysync.yaml:"),
    ],
)
def test_a_pin_that_cannot_be_understood_fails_the_whole_source(tmp_path, text, says):
    (tmp_path / "raysync.yaml").write_text(text)
    (tmp_path / "a.yaml").write_text(SETTINGS)
    with pytest.raises(Failure) as raised:
        read_source(Location(str(tmp_path)))
    assert says in str(raised.value) and raised.value.problems[0].remedy
