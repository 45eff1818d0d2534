"""Runs the start-up probe in bash. Its `sleep` and `wget` are functions, so that no test depends on timing."""

import socket
import subprocess

import pytest

from tests.support.rendering import build, ray_of


@pytest.mark.parametrize(
    ("is_listening", "answer", "naps", "passes"),
    [(True, "success", 0, True), (True, "unavailable", 0, False), (False, "", 8, False)],
)
def test_the_startup_probe_waits_for_the_agent_and_passes_only_on_its_word(is_listening, answer, naps, passes):
    with socket.socket() as agent:
        agent.bind(("127.0.0.1", 0))
        if is_listening:
            agent.listen()
        cluster = build(worker={"rayStartParams": {"dashboard-agent-listen-port": str(agent.getsockname()[1])}})
        *shell, script = ray_of(cluster, "w")["startupProbe"]["exec"]["command"]
        stand_ins = f"sleep() {{ echo nap; }}; wget() {{ echo {answer}; }}; "
        done = subprocess.run([*shell, stand_ins + script], capture_output=True, text=True, check=False)
    assert (done.stdout.count("nap"), done.returncode == 0, done.stderr) == (naps, passes, "")
