"""Only a process that serves the view loads its libraries."""

import re

from tests.support.manifests import cluster
from tests.support.sync import logged

LISTING_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def web_libraries_in(listing):
    modules = set(re.findall(r"(?m)^import time:.*\| +(\w+)", listing))
    assert "click" in modules
    return modules & {"jinja2", "waitress"}


def test_help_plan_and_plain_sync_load_neither_jinja2_nor_waitress(app, raysync):
    app.write(cluster())
    assert web_libraries_in(raysync("--help", env=LISTING_IMPORTS).err) == set()
    assert web_libraries_in(raysync(app.words("plan"), env=LISTING_IMPORTS).err) == set()
    logged(replica := raysync.start(app.words("sync", "--listen", "127.0.0.1:0"), env=LISTING_IMPORTS), "holding the")
    app.wait_ready(1)
    assert web_libraries_in(replica.err) == set()

    refused = raysync("ui", "--listen", "nowhere", env=LISTING_IMPORTS, expect=1)
    assert "waitress" in web_libraries_in(refused.err)
