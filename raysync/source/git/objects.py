"""The objects of a repository, all read through one git process.

GitPython's reader is not used. It cannot take variables such as GIT_OBJECT_DIRECTORY out of git's environment, and
importing it would slow every plan of a local repository.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from raysync.source.git.process import GitError, started


class Objects:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests = requests
        self._replies = replies

    def read(self, name: str, limit: int) -> bytes:
        """At most `limit` bytes. Raises GitError if the object is missing or damaged."""
        damaged = GitError(f"object {name} is missing or damaged")
        try:
            self._requests.write(f"{name}\n".encode())
            self._requests.flush()
        except BrokenPipeError:
            raise damaged from None
        header = self._replies.readline().split()
        if len(header) != 3:
            raise damaged
        size = int(header[2])
        data = self._replies.read(min(size, limit))
        # A newline follows each object.
        left = size + 1 - len(data)
        while left:
            if not (skipped := self._replies.read(min(left, 1 << 20))):
                raise damaged
            left -= len(skipped)
        return data


@contextmanager
def open_objects(git_dir: str) -> Iterator[Objects]:
    with started(f"--git-dir={git_dir}", "cat-file", "--batch", stderr=subprocess.DEVNULL) as process:
        assert process.stdin and process.stdout
        yield Objects(process.stdin, process.stdout)
