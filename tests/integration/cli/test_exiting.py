import subprocess
import sys
from pathlib import Path

import pytest

LATE_THREAD = """
import logging, threading
from concurrent.futures import ThreadPoolExecutor
from raysync.cli import main

def late():
    threading.main_thread().join()
    print("still at work")
    logging.error("unexpected error")
    ThreadPoolExecutor().submit(print)

threading.Thread(target=late).start()
main()
"""


def test_a_thread_that_is_cut_short_by_the_exit_prints_no_error():
    done = subprocess.run([sys.executable, "-c", LATE_THREAD, "--version"], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.splitlines()[-1], done.stderr) == (0, "still at work", "")


IN_OPENSSL = """
import runpy, ssl, sys, threading

def work():
    while True:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_default_certs()

for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
runpy.run_module("raysync", run_name="__main__")
"""


@pytest.mark.parametrize(("argument", "code", "printed"), [("--version", 0, "raysync "), ("--wrong", 1, "")])
def test_a_thread_that_is_still_in_openssl_does_not_crash_a_finished_command(argument, code, printed):
    done = subprocess.run([sys.executable, "-c", IN_OPENSSL, argument], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout[:8]) == (code, printed)


FIRST_RECORDS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from raysync.document import Revision
from raysync.spec import Key, canonical
from raysync.state.labels import Owner
from raysync.state.record import Driver, Record, record_from, secret_from
from tests.support.manifests import cluster, group

manifest = canonical(cluster(group()), "ray")
record = Record(Key("ray", "ray"), Owner("a", "ray"), Driver.DIRECT, "id", Revision(), manifest)
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(16) as pool:
    assert list(pool.map(record_from, [secret_from(record)] * 16)) == [record] * 16
"""


def test_many_threads_can_read_the_first_records_of_a_process_at_once():
    subprocess.run([sys.executable, "-c", FIRST_RECORDS], cwd=Path(__file__).parents[3], check=True)
