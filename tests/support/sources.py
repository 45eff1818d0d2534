import pytest

from raysync.problems import Failure
from raysync.source import Location, read_source
from raysync.spec import load


def manifest(name):
    return f"kind: ConfigMap\nmetadata:\n  name: {name}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def read(source, ref="", path="", **release):
    return read_source(Location(str(source), ref, path, **release))


def loaded(source):
    return load(read(source), "default")


def names(source):
    assert source.problems == ()
    return [document.body["metadata"]["name"] for document in source.documents]


def refusal(source, ref="", path="", **release):
    with pytest.raises(Failure) as caught:
        read(source, ref, path, **release)
    assert len(str(caught.value).splitlines()) == 1
    return str(caught.value)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)
