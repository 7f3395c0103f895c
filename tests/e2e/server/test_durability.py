"""C4 for the pointer, which a kill cannot test and the simulation only models."""

import stat

import pytest

pytestmark = pytest.mark.sanitize


def test_postgres_commits_synchronously_whatever_its_default(postgres, new_server):
    uri = postgres.new_database()
    postgres.sql(uri, f"ALTER DATABASE {uri.rpartition('/')[2]} SET synchronous_commit = off")
    server = new_server("--db", uri)
    noted = "ALTER TABLE icefence_rows ADD mode text, ALTER mode SET DEFAULT"
    postgres.sql(uri, f"{noted} current_setting('synchronous_commit')")
    server.new_table()
    assert postgres.sql(uri, "SHOW synchronous_commit") == "off"
    assert postgres.sql(uri, "SELECT DISTINCT mode FROM icefence_rows WHERE mode <> ''") == "on"


def test_only_its_owner_can_read_a_new_database(new_server, tmp_path):
    new_server("--db", tmp_path / "catalog.db").new_table()
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("catalog.db*")}
    assert modes == {f"catalog.db{end}": 0o600 for end in ("", "-wal", "-shm")}
