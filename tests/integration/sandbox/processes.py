import os
from contextlib import suppress
from pathlib import Path


def processes_in(directory):
    """The ids of the processes that work in or under a directory, even a deleted one."""
    found = []
    for link in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(link / "cwd").startswith(str(directory)):
                found.append(int(link.name))
    return found
