"""The current server opens a release's databases and credentials file, and carries on."""

import contextlib
import sqlite3

import pytest

from harness.postgres import Postgres
from harness.server import Api, refusal

# As if the server had been upgraded within the lifetime of the idempotency key.
RENEW_KEYS = "UPDATE icefence_rows SET due_ms = due_ms * 2 WHERE folder = 'requests'"


def restore(site, kind):
    """The database, as --db takes it."""
    if kind == "sqlite":
        with contextlib.closing(sqlite3.connect(site.folder / "catalog.db")) as database, database:
            database.execute(RENEW_KEYS)
        return "catalog.db"
    postgres = site.running.enter_context(Postgres(site.folder / "postgres.log"))
    uri = postgres.new_database()
    postgres.sql(uri, (site.release / "postgres.sql").read_text())
    postgres.sql(uri, RENEW_KEYS)
    return uri


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_every_kind_of_row_is_honoured(stopped, kind):
    known = stopped.recorded(kind)
    namespace = known["namespace"]
    assert stopped.holds(known["unfinished"])
    api = stopped.serve(restore(stopped, kind))

    for path, reply in known["replies"].items():
        assert api.send("GET", path).ok().json().items() >= reply.items()

    target = f"namespaces/{namespace}/tables"
    replayed = api.send("POST", target, known["request"], Idempotency_Key="key").ok()
    assert replayed.json()["metadata-location"] == known["created"]
    refusal(api.send("POST", target, known["request"]), 409)

    before = stopped.ids(f"{namespace}.orders")
    assert before[:2] == [1, 2]
    stopped.host.run("ingest", f"{namespace}.orders", stopped.local(50))
    assert stopped.ids(f"{namespace}.orders") == [*before, 50]
    assert stopped.holds(known["unfinished"])  # the database could as well be a backup


def test_the_credentials_file_gives_the_same_roles(stopped):
    api = stopped.serve("catalog.db", "--credentials", stopped.folder / "credentials")
    secrets = stopped.recorded("secrets")
    refusal(api.send("GET", "namespaces"), 401)
    board = Api(api.catalog, {"Authorization": f"Bearer {secrets['board']}"})
    board.send("GET", "namespaces").ok()
    refusal(board.create("shop"), 403)
    stopped.host.configure({"credential": f"etl:{secrets['etl']}"})
    assert stopped.host.json("ingest", "shop.orders", stopped.local(50))["status"] == "committed"
