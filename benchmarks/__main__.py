import argparse
import compileall

import raysync
from benchmarks import (
    charts,
    creating,
    joining,
    large_clusters,
    planning,
    rolling,
    rounds,
    scaling,
    starting,
    takeover,
    validating,
)

MODULES = (
    starting,
    validating,
    planning,
    charts,
    creating,
    scaling,
    rounds,
    large_clusters,
    takeover,
    joining,
    rolling,
)
PARTS = {module.__name__.rpartition(".")[2]: module for module in MODULES}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Prints a Markdown table of medians.")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--runs", type=int, default=5)
given = parser.parse_args()
if unknown := set(given.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")

# As pip does when it installs, and whatever PYTHONDONTWRITEBYTECODE says.
compileall.compile_dir(raysync.__path__[0], quiet=1)
print("| work | measured | target, at most | |\n|---|---|---|---|", flush=True)
for name in given.parts or PARTS:
    PARTS[name].measure(given.runs)
