"""Each test runs the current programs on a fresh copy of what a release left; see record.py."""

import pytest

from harness.installation import RELEASES, Installation


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stopped(request, tmp_path):
    """The installation before its catalog server starts."""
    with Installation(tmp_path, request.param) as site:
        yield site


@pytest.fixture
def site(stopped):
    stopped.serve()
    return stopped
