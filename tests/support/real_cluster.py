"""A namespace of a real Kubernetes cluster, and real Ray in it, for the end-to-end tests and the benchmarks."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from raysync.spec.versions import at_least, image_version
from tests.support.waiting import eventually

JOBS = Path(__file__).parents[1] / "e2e/jobs"
CLIENT = "from ray.job_submission import JobSubmissionClient\njobs = JobSubmissionClient('http://127.0.0.1:8265')\n"
EXAMPLES = Path(__file__).parents[2] / "examples/clusters"


def run(*argv, stdin=None, cwd=None):
    ignored = ("RAYSYNC_", "KUBECONFIG", "GIT_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    done = subprocess.run(argv, input=stdin or "", cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{argv} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


@dataclass
class RealCluster:
    """One fresh namespace, and a Git repository to apply to it."""

    kubeconfig: str
    image: str
    namespace: str
    repository: Path
    # Not `auto`, which a RayCluster CRD in the cluster would turn into kuberay.
    driver: str = "direct"

    def example(self, name):
        manifest = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
        for group in (manifest["spec"]["headGroupSpec"], *manifest["spec"]["workerGroupSpecs"]):
            group["template"]["spec"]["containers"][0]["image"] = self.image
        return manifest

    def commit(self, *documents):
        (self.repository / "cluster.yaml").write_text(yaml.safe_dump_all(documents))
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
        run("git", "add", ".", cwd=self.repository)
        run("git", *author, "commit", "-qm", "Change the cluster", cwd=self.repository)

    def raysync(self, *arguments):
        program = (sys.executable, "-m", "raysync")
        driver = ("--driver", self.driver) if arguments[0] in ("plan", "apply", "sync") else ()
        return run(*program, *arguments, *driver, "-n", self.namespace, "--kubeconfig", self.kubeconfig)

    def apply(self, *options):
        return self.raysync("apply", self.repository.as_uri(), "--yes", "--wait", "--timeout", "4m", *options)

    def kubectl(self, *arguments, stdin=None):
        return self.kubectl_anywhere("-n", self.namespace, *arguments, stdin=stdin)

    def kubectl_anywhere(self, *arguments, stdin=None):
        return run("kubectl", "--kubeconfig", self.kubeconfig, *arguments, stdin=stdin)

    def python(self, pod, code):
        """The last line that `code` prints in the pod's Ray container."""
        return self.kubectl("exec", "-i", pod, "--", "python", "-", stdin=code).splitlines()[-1]


@contextmanager
def fresh_namespace(kubeconfig, image, repository):
    cluster = RealCluster(kubeconfig, image, f"raysync-e2e-{uuid.uuid4().hex[:8]}", repository)
    run("git", "init", "-qb", "main", cwd=repository)
    cluster.kubectl("create", "namespace", cluster.namespace)
    try:
        cluster.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=60s")
        yield cluster
    finally:
        # The next test needs the room that these pods take, but not the slower removal of the namespace.
        cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
        cluster.kubectl("delete", "pods", "--all", "--grace-period=1")


class Hello:
    """The `hello` example: a head, and two workers of one CPU each."""

    def __init__(self, real, admin, raysync):
        self.real, self.admin, self._raysync = real, admin, raysync
        self.manifest = real.example("hello")
        self.spec = self.manifest["spec"]
        (self.group,) = self.spec["workerGroupSpecs"]
        self.spec["rayVersion"] = image_version(real.image)
        if at_least(self.spec["rayVersion"], "2.61.0"):
            self.spec["authOptions"] = {"mode": "token"}
        for group in (self.spec["headGroupSpec"], self.group):
            group["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "50m"
            group["template"]["spec"]["terminationGracePeriodSeconds"] = 2
        self._edits = 0

    def annotate(self, name, value):
        self.manifest["metadata"].setdefault("annotations", {})[f"raysync.dev/{name}"] = value

    def edit_workers(self):
        self._edits += 1
        self.group["template"]["spec"]["containers"][0]["env"] = [{"name": "EDIT", "value": str(self._edits)}]
        self.real.commit(self.manifest)

    def up(self):
        self.real.commit(self.manifest)
        self.real.apply()
        (self.head,) = self.admin.uids(self.real.namespace, "ray.io/node-type=head")
        return self.workers()

    def start(self, command, *flags):
        real = self.real
        return self._raysync.start(
            command, real.repository.as_uri(), "-n", real.namespace, "--driver", real.driver, *flags
        )

    def pods(self):
        return self.admin.pods(self.real.namespace, "ray.io/node-type=worker")

    def workers(self):
        return {pod["metadata"]["uid"] for pod in self.pods()}

    def cordoned(self):
        marks = (pod["metadata"].get("annotations", {}).get("raysync.dev/drain", "{}") for pod in self.pods())
        return sum(json.loads(mark).get("phase") == "cordoned" for mark in marks)

    def held(self):
        plan = json.loads(self.real.raysync("plan", self.real.repository.as_uri(), "-o", "json"))
        return sorted(work for each in plan["clusters"][0]["groups"][1]["held"].values() for work in each)

    def submit(self, job, arguments=""):
        write = f"open('/tmp/job.py', 'w').write({(JOBS / f'{job}.py').read_text()!r})\n"
        submit = f"print(jobs.submit_job(submission_id='job', entrypoint='python /tmp/job.py {arguments}'))"
        assert self.real.python(self.head, CLIENT + write + submit) == "job"

    def shell(self, command):
        return self.real.kubectl("exec", self.head, "--", "sh", "-c", command)

    def end_job(self):
        self.shell("touch /tmp/stop")

        def status():
            return self.real.python(self.head, CLIENT + "print(jobs.get_job_status('job').value)")

        eventually(lambda: status() != "RUNNING", 120)
        assert status() == "SUCCEEDED", self.shell("tail -n 30 /tmp/ray/session_latest/logs/job-driver-job.log")

    def tally(self):
        return json.loads(self.shell("cat /tmp/tally 2>/dev/null || echo {}"))

    def start_stream(self, task_seconds=""):
        self.submit("stream", task_seconds)
        eventually(lambda: self.tally().get("finished", 0) > 8, 120)

    def end_stream(self):
        self.end_job()
        tally = self.tally()
        print(tally)
        assert (tally["lost"], tally["finished"]) == ([], tally["submitted"])
        return tally
