"""What every command pays before it does anything."""

import sys

from benchmarks.measure import RAYSYNC, in_turn, ratio_row, run


def measure(runs):
    contestants = {
        "help": lambda: run(RAYSYNC, "--help"),
        "bare": lambda: run(sys.executable, "-c", "pass"),
    }
    times = in_turn(runs * 6, contestants)
    ratio_row("`raysync --help` / `python -c pass`", times["help"], times["bare"], 6)
