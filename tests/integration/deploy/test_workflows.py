"""The shell steps of the workflows for a cluster repository, run with the real raysync and a fake gh."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from tests.support.cli import ROOT
from tests.support.manifests import as_yaml, cluster, group

NAMES = ("plan", "apply", "drift", "wait")
BRANCH = "x$(touch${IFS}injected)`touch${IFS}injected`\";touch${IFS}injected;'"
MARKUP = "``` @everyone <img src=x> $(touch injected) ##[error]"

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="the fake gh needs jq")


def workflow(name):
    return yaml.safe_load((ROOT / f".github/workflows/raysync-{name}.yml").read_text())


class Runner:
    def __init__(self, directory, repo, kubeconfig):
        self.directory, self.repo, self.secret = directory, repo, kubeconfig.read_text()
        self.log = self.commit = ""
        (directory / "bin").mkdir()
        for name, program in {"raysync": "-m raysync", "gh": f"'{Path(__file__).with_name('fake_gh.py')}'"}.items():
            (directory / "bin" / name).write_text(f"#!/bin/sh\nexec '{sys.executable}' {program} \"$@\"\n")
            (directory / "bin" / name).chmod(0o755)
        self.comments_file = directory / "comments"
        self.comments_file.write_text("[]")

    @property
    def comments(self):
        return [each["body"] for each in json.loads(self.comments_file.read_text())]

    @property
    def summary(self):
        return (self.directory / "summary").read_text()

    def run(self, name):
        """The exit code of each script, but for the one that installs."""
        steps = [each for each in workflow(name)["jobs"][name]["steps"] if "run" in each]
        return [self.step(each) for each in steps if each["name"] != "Install raysync"]

    def step(self, step):
        env = {
            "PATH": f"{self.directory / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": ROOT,
            "HOME": self.directory,
            "RUNNER_TEMP": self.directory,
            "COMMENTS": self.comments_file,
            "GITHUB_OUTPUT": self.directory / "output",
            "GITHUB_STEP_SUMMARY": self.directory / "summary",
            "GITHUB_REPOSITORY": "ml/infra",
            "GITHUB_HEAD_REF": BRANCH,
            "GITHUB_SHA": self.commit,
            "RAYSYNC_DRIVER": "direct",
            "RAYSYNC_LOCK_TIMEOUT": "0s",
            # A repository variable that is not set arrives empty.
            **dict.fromkeys(workflow("drift")["env"], ""),
            **{key: {"CONTENT": self.secret, "NUMBER": "7"}.get(key, "") for key in step.get("env", ())},
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=self.repo.path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.log += done.stdout.decode()
        assert not (self.repo.path / "injected").exists()
        return done.returncode


@pytest.fixture
def runner(tmp_path_factory, git_repo, proxy):
    git_repo.git("checkout", "--quiet", "-b", BRANCH)
    return Runner(tmp_path_factory.mktemp("runner"), git_repo, proxy.kubeconfig)


def markup_of(text):
    """What is left outside fenced and indented code."""
    return re.sub(r"(?m)^    .*", "", re.sub(r"(?ms)^(`{3,})text$.*?^\1`*$", "", text.replace("\r", "\n")))


@pytest.mark.parametrize("name", NAMES)
def test_without_its_secret_a_workflow_does_nothing(runner, name):
    first, *others = workflow(name)["jobs"][name]["steps"]
    runner.secret = ""
    assert runner.step(first) == 0
    assert not (runner.directory / "output").exists()
    assert all(re.search(r"cluster\.outputs\.configured$|plan\.outcome != 'skipped'", each["if"]) for each in others)


@pytest.mark.parametrize("name", [*NAMES, "validate"])
def test_no_expression_is_pasted_into_a_script(name):
    assert not any("${{" in step.get("run", "") for step in workflow(name)["jobs"][name]["steps"])


def test_the_plan_is_one_comment_that_is_updated_and_holds_user_text_only_as_code(runner, git_repo, proxy):
    imitation = {"id": 0, "user": {"login": "someone"}, "body": "<!-- raysync plan --> mine"}
    runner.comments_file.write_text(json.dumps([imitation]))
    git_repo.commit({"a.yaml": as_yaml(cluster(group()))}, f"{MARKUP} {BRANCH}")
    assert runner.run("plan") == [0, 0, 0], runner.log
    assert "3 to create" in runner.comments[1]
    assert "@everyone" in runner.comments[1]
    assert "@everyone" not in markup_of(runner.comments[1])

    git_repo.commit({f"x\r\n\n{MARKUP}.yaml": "\tbroken"})
    assert runner.run("plan") == [0, 1, 0], runner.log
    theirs, ours = runner.comments
    assert theirs == imitation["body"]
    assert "The plan failed" in ours
    assert "@everyone" in ours
    assert "@everyone" not in markup_of(ours)
    assert proxy.writes() == []


def test_a_link_to_the_kubeconfig_is_not_followed(runner, git_repo):
    (git_repo.path / "link.yaml").symlink_to(runner.directory / "kubeconfig")
    git_repo.commit({"a.yaml": as_yaml(cluster())})
    assert runner.run("plan") == [0, 1, 0]
    assert "link.yaml" in runner.comments[0]


def test_a_merge_is_applied_and_drift_corrected(runner, git_repo, app):
    git_repo.commit({"a.yaml": as_yaml(cluster(group()))}, MARKUP)
    assert runner.run("apply") == [0, 0], runner.log
    assert len(app.pods()) == 3
    app.kube.delete("pods", min(app.uids("workers")), app.namespace)
    assert runner.run("drift") == [0, 0], runner.log
    assert len(app.pods()) == 3

    git_repo.commit({"a.yaml": "\tbroken"})
    assert runner.run("apply") == [0, 1]
    assert "@everyone" in runner.summary
    assert "@everyone" not in markup_of(runner.summary)
    assert re.fullmatch(r"(?s)(::stop-commands::(\w+)\n.*?\n::\2::\n){3}", runner.log)


def test_beside_a_running_sync_drift_is_only_reported(runner, git_repo, kube, namespace, proxy):
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "raysync-default"}}
    kube.create(lease | {"spec": {"holderIdentity": "sync@elsewhere", "leaseDurationSeconds": 600}}, namespace)
    git_repo.commit({"a.yaml": as_yaml(cluster(group()))})
    assert runner.run("drift") == [0, 0], runner.log
    assert "3 to create" in runner.summary
    assert proxy.writes() == []


def test_beside_sync_a_merge_is_waited_for_and_a_rejected_one_fails(runner, git_repo, sync):
    runner.commit = git_repo.commit({"a.yaml": as_yaml(cluster())}, MARKUP)
    sync.start()
    assert runner.run("wait") == [0, 0], runner.log
    runner.commit = git_repo.commit({"a.yaml": "\tbroken"}, MARKUP)
    assert runner.run("wait") == [0, 1], runner.log
    assert "is rejected" in runner.summary and "@everyone" in runner.summary
    assert "@everyone" not in markup_of(runner.summary)


def test_a_forks_pull_request_is_validated_with_no_secret_and_no_variable(runner, git_repo, proxy):
    assert not re.search(r"\b(secrets|vars)\.", json.dumps(workflow("validate")))
    validate = workflow("validate")["jobs"]["validate"]["steps"][-1]
    git_repo.commit({"a.yaml": as_yaml(cluster(group()))})
    assert runner.step(validate) == 0, runner.log
    git_repo.commit({"a.yaml": as_yaml(cluster(group(replicas="many")))})
    assert runner.step(validate) == 1
    assert "a.yaml:" in runner.log
    assert proxy.requests == []


def test_the_guides_kubeconfig_logs_in_with_the_jobs_oidc_token(app, raysync, kube, sandbox, tmp_path_factory):
    token = kube.token("default", app.namespace)

    class TokenService(BaseHTTPRequestHandler):
        def do_GET(self):
            is_right = (self.path, self.headers["Authorization"]) == ("/?v=2&audience=raysync", "Bearer job")
            self.send_response(200 if is_right else 403)
            self.end_headers()
            self.wfile.write(json.dumps({"value": token}).encode())

    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config |= yaml.safe_load(re.search(r"(?s)```yaml\n(users:.*?)```", (ROOT / "docs/guides/ci.md").read_text())[1])
    config["contexts"][0]["context"]["user"] = "github"
    kubeconfig = tmp_path_factory.mktemp("oidc") / "kubeconfig"
    kubeconfig.write_text(yaml.safe_dump(config))
    with HTTPServer(("127.0.0.1", 0), TokenService) as service:
        threading.Thread(target=service.serve_forever, args=(0.01,)).start()
        env = {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"http://127.0.0.1:{service.server_port}/?v=2",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "job",
        }
        try:
            refused = raysync("status", "-n", app.namespace, "--kubeconfig", kubeconfig, env=env, expect=1)
        finally:
            service.shutdown()
    # The account has no role, so the API server says who it took the caller for.
    assert f'User "system:serviceaccount:{app.namespace}:default" cannot list' in refused.err
