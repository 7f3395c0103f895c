"""Puts a hosted catalog's proxy between `host` and its catalog."""

import pytest


@pytest.fixture
def behind(catalog, host, cleanup):
    def start(kind, **options):
        proxy = cleanup.enter_context(kind(catalog, **options))
        host.configure({**proxy.catalog.settings(), "commit.retry.max-wait-ms": 50})
        return proxy

    return start


@pytest.fixture
def limits(host):
    """What `doctor` warns that the catalog cannot do."""

    def ask():
        findings = host.json("doctor")
        warned = (f for f in findings if f["check"] == "features" and f["level"] != "ok")
        return "\n".join(each["message"] for each in warned)

    return ask
