"""The `raysync` program: the command line, in a process of its own."""

import atexit
import os
import sys
from contextlib import suppress

from raysync.cli import main


def run() -> None:
    """Runs `main`, and ends the process without the C libraries' exit handlers.

    OpenSSL's handler frees memory that a background thread may still be using, which would crash a finished command.
    """
    status = 1

    # Registered first, so that it runs after Python's other exit handlers have removed their temporary files.
    @atexit.register
    def leave() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)

    try:
        main()
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise


if __name__ == "__main__":
    run()
