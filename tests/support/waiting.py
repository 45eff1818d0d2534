import time


def eventually(predicate, timeout=30):
    """Polls until the predicate gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (result := predicate()):
        if time.monotonic() > deadline:
            code = getattr(predicate, "__code__", None)
            where = f"{code.co_filename}:{code.co_firstlineno}" if code else repr(predicate)
            raise AssertionError(f"{where} still gave {result!r} after {timeout} s")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result
