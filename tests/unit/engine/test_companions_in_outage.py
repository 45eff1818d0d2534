"""What a running sync makes again from the last commit that it read."""

from types import SimpleNamespace

import pytest

from raysync.document import Document, Revision, Source
from raysync.engine.desired import Reading
from raysync.engine.handlers.companion import CompanionHandler
from raysync.engine.handlers.interface import Inputs
from raysync.spec import load
from raysync.state.kinds import Kind
from tests.support.companions import batch_job, config_map
from tests.support.simulator import OPTIONS


@pytest.mark.parametrize(("is_outage", "created"), [(False, ["ConfigMap", "Job"]), (True, ["ConfigMap"])])
def test_a_deleted_job_is_not_run_again_while_git_is_down(is_outage, created):
    documents = tuple(Document(body, "all.yaml") for body in (config_map("a"), batch_job("b")))
    reading = Reading(load(Source(documents), "default", ["Job"]), Revision(), is_outage)
    lister = SimpleNamespace(options=OPTIONS, kind_of=lambda each: Kind(each.api_version, each.kind, "objects"))
    handler, nothing_exists = CompanionHandler(), SimpleNamespace(get=lambda kind, key: None)
    plans = [
        handler.plan(Inputs(each, None, OPTIONS, nothing_exists, {})) for each in handler.load(reading, lister).values()
    ]
    assert [step.kind.name for plan in plans for step in plan.steps] == created
