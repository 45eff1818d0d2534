from tests.support.source_fixtures import cache, repo  # noqa: F401
