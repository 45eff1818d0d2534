"""Over seeded kubeconfigs, raysync and the real kubectl reach the same server and namespace as the same user."""

import json
import os
import random
import subprocess
from collections import Counter
from contextlib import closing

import pytest
import yaml

from raysync.kube.client import Client
from raysync.problems import Failure
from raysync.sandbox.install import ensure_installed
from tests.support.tls_server import as_data

SEEDS = int(os.environ.get("RAYSYNC_KUBECONFIG_SEEDS", "80"))
NAMES = ("staging", "prod", "2026-01-31")
V1 = "client.authentication.k8s.io/v1"
PLUGIN = """#!/bin/sh
echo '{"kind": "ExecCredential", "apiVersion": "%s", "status": {"token": "%s-'"$1-$FLAVOUR"'"}}'
"""


class Scenario:
    """Some kubeconfigs, each in a folder of its own with files of the same names, and a way to name them."""

    def __init__(self, seed, directory, authority, server):
        self.random, self.authority, self.server = random.Random(seed), authority, server
        self.variables, self.kubeconfig = {"HOME": str(directory)}, ""
        self.context = self.random.choice(["", "", "", *NAMES])
        files = [self.file(directory / name) for name in ("first", "second", "third")]
        way = self.random.choice(["list", "list", "list", "list", "option", "home"])
        if way == "home":
            self.file(directory / ".kube")
            self.variables["KUBECONFIG"] = ""
        else:
            listed = self.random.choices([*files, *files, ""], k=self.random.randint(2, 4))
            self.variables["KUBECONFIG"] = ":".join(listed)
        if way == "option":
            self.kubeconfig = self.random.choice(files)

    def sometimes(self, share):
        return self.random.random() < share

    def file(self, folder):
        folder.mkdir()
        path = folder / "config"
        if self.sometimes(0.12):
            path.write_text(self.random.choice(["", "\n", "# Nothing yet.\n", "{}", "clusters: null\nusers: null\n"]))
        elif self.sometimes(0.02):
            path.write_text(self.random.choice(["{ cut", "clusters: 1", "kind: Pod\napiVersion: v1", "- a"]))
        elif not self.sometimes(0.1):
            config = self.config(folder)
            path.write_text(json.dumps(config) if self.sometimes(0.3) else yaml.safe_dump(config).replace("'", ""))
        return str(path) if self.sometimes(0.5) else f"{folder.name}/config"

    def config(self, folder):
        def entries(kind, make):
            names = [name for name in NAMES if self.sometimes(0.85)]
            if self.sometimes(0.01):
                names *= 2
            return [{"name": name, kind: make(folder, f"{folder.name}-{name}")} for name in names]

        config = {"apiVersion": "v1", "kind": "Config"} if self.sometimes(0.7) else {}
        if self.sometimes(0.8):
            config["current-context"] = self.random.choice(NAMES)
        makers = {"cluster": self.cluster, "user": self.user, "context": self.context_of}
        return config | {f"{kind}s": entries(kind, make) for kind, make in makers.items()}

    def context_of(self, folder, label):
        context = {"cluster": self.random.choice(NAMES), "user": self.random.choice(NAMES)}
        return context | ({"namespace": label.strip(".")} if self.sometimes(0.6) else {})

    def cluster(self, folder, label):
        # The path tells the servers apart.
        cluster = {"server": f"{self.server.url}/{label}" + self.random.choice(["", "/"])}
        (folder / "ca.pem").write_text(self.authority.pem)
        trust = [
            {"certificate-authority": self.random.choice(["ca.pem", f"../{folder.name}/ca.pem", f"{folder}/ca.pem"])},
            {"certificate-authority-data": as_data(self.authority.pem)},
            {"insecure-skip-tls-verify": True},
        ]
        for each in self.random.sample(trust, 2 if self.sometimes(0.04) else 1):
            cluster |= each
        if self.sometimes(0.15):
            cluster["tls-server-name"] = self.random.choice(["localhost", "localhost", "wrong.invalid"])
        return cluster

    def user(self, folder, label):
        user = {}
        ways = [self.token, self.token_file, self.password, self.certificate, self.plugin]
        for way in self.random.sample(ways, self.random.choice([1, 1, 2])):
            user |= way(folder, label)
        if self.sometimes(0.4):
            user["as"] = self.random.choice([f"as-{label}", "josé"])
        details = {
            "as-uid": f"uid-{label}",
            "as-groups": ["one", f"two, {label}"],
            "as-user-extra": {"example.com/Scopes 100%": ["view", "edit"]},
        }
        return user | {key: value for key, value in details.items() if self.sometimes(0.5 if "as" in user else 0.02)}

    def token(self, folder, label):
        return {"token": f"token-{label}"}

    def token_file(self, folder, label):
        if not self.sometimes(0.1):
            (folder / label).write_text(f"file-{label}\n")
        return {"tokenFile": label}

    def password(self, folder, label):
        return {"username": label, "password": "secret"}

    def certificate(self, folder, label):
        user = {}
        for field, pem in zip(("client-certificate", "client-key"), self.authority.issue(label), strict=True):
            (folder / f"{label}.{field}").write_text(pem)
            user |= {field: f"{label}.{field}"} if self.sometimes(0.5) else {f"{field}-data": as_data(pem)}
        return user

    def plugin(self, folder, label):
        version = self.random.choice([V1, f"{V1}beta1"])
        (script := folder / f"{label}.sh").write_text(PLUGIN % (version, folder.name))
        script.chmod(0o755)
        plugin = {"apiVersion": version, "command": f"./{script.name}", "args": [label]}
        plugin["env"] = [{"name": "FLAVOUR", "value": "plain"}]
        return {"exec": plugin | ({"interactiveMode": "Never"} if self.sometimes(0.85) else {})}


@pytest.fixture(scope="module")
def kubectl():
    """Found before a test changes $HOME, under which it is kept."""
    return ensure_installed() / "kubectl"


def by_kubectl(kubectl, scenario, server):
    options = ["--kubeconfig", scenario.kubeconfig, "--context", scenario.context]
    # Given no server, kubectl would try localhost:8080. This makes it ask ours instead.
    variables = scenario.variables | {"KUBERNETES_MASTER": f"{server.url}/nowhere", "KUBERC": "off"}
    # Unlike `get`, this makes one request in the namespace and needs no discovery.
    command = [kubectl, *options, "create", "configmap", "probe", "--validate=false"]
    subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)


def by_raysync(scenario, monkeypatch):
    for name, value in scenario.variables.items():
        monkeypatch.setenv(name, value)
    try:
        with closing(Client.connect(scenario.kubeconfig, scenario.context)) as client:
            client.request("POST", f"/api/v1/namespaces/{client.namespace}/configmaps")
    except Failure as failure:
        assert failure.problems[0].remedy


def last_arrival(server):
    """None if nothing came, or it came from nobody: where raysync goes on without credentials, kubectl prompts."""
    seen, server.seen = [each for each in server.seen if each["path"].endswith("/configmaps")], []
    if not seen or not (seen[-1]["authorization"] or seen[-1]["certificate"]):
        return None
    return seen[-1] | {"body": None}


def test_raysync_arrives_where_kubectl_does_and_as_the_same_user(kubectl, authority, server, tmp_path, monkeypatch):
    covered = Counter()
    for seed in range(SEEDS):
        (directory := tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(directory)
        scenario = Scenario(seed, directory, authority, server)
        by_kubectl(kubectl, scenario, server)
        expected = last_arrival(server)
        by_raysync(scenario, monkeypatch)
        assert last_arrival(server) == expected, f"seed {seed}: {vars(scenario)}"
        covered.update([key for key, value in expected.items() if value] if expected else ["refused"])
    assert covered["path"] > SEEDS / 3
    assert all(covered[each] > SEEDS / 20 for each in ("authorization", "certificate", "as", "refused"))
