"""Small charts, as the files of a source."""

import io
import json
import tarfile

from tests.support.cases import CASES


def own_chart(folder="chart"):
    """One cluster, named after the release, with as many workers as the value `workers` says."""
    top = CASES / "own-chart/chart"
    return {f"{folder}/{file.relative_to(top)}": file.read_text() for file in top.rglob("*.yaml")}


def chart_file(name, *dependencies):
    return json.dumps({"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": dependencies})


def config_map(value, name="{{ .Release.Name }}", metadata=""):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  {metadata}\ndata:\n  key: {value}\n"


def listing(*releases, **settings):
    entries = [{"name": "etl", "chart": "./chart"} | each for each in releases or [{}]]
    return {"raysync.yaml": json.dumps({"releases": entries, **settings})}


def source_with(template, *values):
    """One release, of a chart with this one template."""
    files = {"chart/Chart.yaml": chart_file("team"), "chart/templates/a.yaml": template}
    return files | listing({"values": values})


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
