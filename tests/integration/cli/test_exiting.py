import subprocess
import sys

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
