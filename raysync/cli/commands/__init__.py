"""One file for each command: it builds a request, calls `raysync.operations`, and prints the result.

`--help` imports them all, so each imports what it needs to run inside its functions.
"""
