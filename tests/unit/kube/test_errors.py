"""The kind of an error is told from what the server said, whatever masking hides of that."""

import json

from raysync.engine.writer import may_pass
from raysync.kube.errors import ApiError
from raysync.masking import remember_secret


def test_a_secret_that_is_a_word_of_an_error_does_not_change_its_kind():
    remember_secret("unknown")
    error = ApiError(
        403, json.dumps({"kind": "Status", "message": "status unknown for quota: team"}).encode(), "create"
    )
    assert error.message == "status *** for quota: team"
    assert may_pass(error)
