"""Prints the lowest version that pyproject.toml allows of each dependency, as constraints for pip."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["notify"], *extras["sandbox"]):
    found = re.fullmatch(r"([\w.-]+)(?:\[\w+\])?>=([\w.]+)", requirement)
    if not found:
        raise SystemExit(f"pyproject.toml: {requirement} has no lowest version. Write it as NAME>=VERSION.")
    print(f"{found[1]}=={found[2]}")
