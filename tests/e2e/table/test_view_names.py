"""The name of an Iceberg view is not reported as a missing table."""

import pytest

from harness.web import Reply, fetch

pytestmark = pytest.mark.sanitize
LOAD_VIEW = "GET /v1/{prefix}/namespaces/{namespace}/views/{view}"


@pytest.mark.catalogs("icefence", "java")
def test_a_view_is_called_a_view(catalog, host, namespace):
    column = {"id": 1, "name": "n", "type": "int", "required": False}
    version = {
        "version-id": 1,
        "timestamp-ms": 1,
        "schema-id": 0,
        "summary": {},
        "default-namespace": [namespace],
        "representations": [{"type": "sql", "sql": "SELECT 1 AS n", "dialect": "spark"}],
    }
    schema = {"type": "struct", "schema-id": 0, "fields": [column]}
    view = {"name": "v", "schema": schema, "view-version": version, "properties": {}}
    views = catalog.table_path(f"{namespace}.v").replace("/tables/v", "/views")
    fetch("POST", catalog.uri + views, view).ok()

    message = host.refusal("head", f"{namespace}.v")
    assert "is a view" in message
    assert "no such table" not in message
    assert "no such table" in host.refusal("head", f"{namespace}.missing")


def test_only_a_missing_table_costs_a_request_for_the_view(scripted, reader, table):
    assert "no such table" in reader.refusal("head", "shop.missing")
    scripted.config["endpoints"] = [LOAD_VIEW]
    reader.run("head", "shop.orders")
    assert scripted.seen("GET", "/views/") == []

    for answer in (Reply.error(403), Reply.of({"status": "ok"})):
        rule = scripted.on("GET", "/views/missing", answer)
        assert "no such table" in reader.refusal("head", "shop.missing")
        assert rule.hits == 1
