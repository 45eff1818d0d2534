import pytest

from raysync.problems import Failure
from raysync.source import Location, read_source


def manifest(name):
    return f"kind: ConfigMap\nmetadata:\n  name: {name}\n"


def read(source, ref="", path=""):
    return read_source(Location(str(source), ref, path))


def names(source):
    assert source.problems == ()
    return [document.body["metadata"]["name"] for document in source.documents]


def refusal(source, ref="", path=""):
    with pytest.raises(Failure) as caught:
        read(source, ref, path)
    assert len(str(caught.value).splitlines()) == 1
    return str(caught.value)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)
