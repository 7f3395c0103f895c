"""The programs under test run with caps on memory and CPU time. Sanitized builds have neither."""

import os
import resource

import pytest

from harness.peers import start_icefence
from harness.server import Api


@pytest.fixture
def capped():
    def cap(child, mebibytes=512, seconds=20):
        if "sanitize" not in os.environ.get("ICEFENCE_BUILD", ""):
            resource.prlimit(child.pid, resource.RLIMIT_DATA, (mebibytes << 20,) * 2)
            resource.prlimit(child.pid, resource.RLIMIT_CPU, (seconds,) * 2)
        return child

    return cap


@pytest.fixture
def new_server(tmp_path, cleanup, capped):
    def start(*flags, **caps):
        catalog = start_icefence(tmp_path / "server", None, *flags)
        capped(cleanup.enter_context(catalog.child), **caps)
        return Api(catalog)

    return start
