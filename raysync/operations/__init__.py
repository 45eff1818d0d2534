"""What each command does, as a function from a request to a result.

Nothing here prints, prompts or handles a signal, so a server can call it too. Where a person is needed, the caller
passes a callback. An expected failure is a `Failure`, and a request that contradicts itself is an `InvalidRequest`.
"""
