"""What is particular to Azure, on Azurite: its keys, its two schemes, its folders and its plans."""

import base64
import time

import pytest

from harness import faults, tables
from harness.commits import Target
from harness.gateway import Gateway
from harness.peers import start_icefence
from harness.web import fetch

pytestmark = [pytest.mark.catalogs("icefence-azure"), pytest.mark.slow]  # Azurite installs slowly
HOST = "lake.dfs.core.windows.net"


@pytest.fixture
def azure(catalog):
    return catalog.storage


@pytest.fixture
def keyless(host, azure):
    host.configure({"adls.connection-string": None, "adls.endpoint": azure.endpoint})
    return host


@pytest.mark.parametrize("form", ["key", "Java's key", "SAS", "SAS of a host", "variables"])
def test_each_form_of_key_commits(keyless, azure, target, tmp_path, form):
    sas = azure.sas("data")
    java = "adls.auth.shared-key.account"
    forms = {
        "key": {"adls.account-name": "lake", "adls.account-key": azure.key},
        "Java's key": {f"{java}.name": "lake", f"{java}.key": azure.key},
        "SAS": {"adls.sas-token": f"?{sas}"},
        "SAS of a host": {f"adls.sas-token.{HOST}": sas, "adls.sas-token.other": "sig=wrong"},
    }
    keyless.configure(forms.get(form, {}))
    if form == "variables":
        keyless.env |= {"AZURE_STORAGE_ACCOUNT": "lake", "AZURE_STORAGE_KEY": azure.key}
    trace = keyless.run("ingest", target.name, target.local([1], tmp_path), "--verbose").stderr
    assert azure.key not in trace
    assert sas.partition("sig=")[2][:20] not in trace
    target.check([1])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"adls.account-key": base64.b64encode(b"wrong").decode()}, "HTTP 403"),
        ({"adls.account-key": "not base64!"}, "adls.account-key: it is not base64"),
        ({"adls.sas-token": "half a token"}, "is not a SAS"),
        ({"adls.sas-token.other": "sig=x"}, "another account than lake"),
    ],
)
def test_a_bad_key_gets_one_line(keyless, target, settings, cause):
    keyless.configure(settings)
    line = keyless.refusal("head", target.name)
    assert cause in line
    assert not any(value in line for value in settings.values())


@pytest.mark.parametrize("where", ["config", "storage-credentials"])
def test_a_vended_sas_is_used_and_renewed(keyless, azure, target, proxy, tmp_path, where):
    lifetimes = iter([-60])  # the first is refused, whatever the catalog says of it

    def vend(body):
        config = {
            f"adls.sas-token.{HOST}": azure.sas("data", seconds=next(lifetimes, 3600)),
            f"adls.sas-token-expires-at-ms.{HOST}": str(int(time.time() + 3600) * 1000),
        }
        body[where] = config if where == "config" else [{"prefix": target.folder, "config": config}]

    proxy.on("GET", "/tables/", faults.edit_json(vend), times=None)
    keyless.run("ingest", target.name, target.local([1], tmp_path))
    assert proxy.seen("GET", "/tables/")[0].headers["X-Iceberg-Access-Delegation"]
    target.check([1])


def test_a_wasbs_table_keeps_its_spelling(azure, host, name, tmp_path, cleanup):
    """PyIceberg has no file system for this scheme, so ClickHouse is the reader."""
    folder = azure.location(f"data/{name}", "wasbs")
    other = start_icefence(tmp_path / "catalog", azure, "--allow-location", folder)
    cleanup.enter_context(other.child)
    host.configure({"uri": other.uri, "allowed-locations": None})
    target = Target(other, f"{other.new_namespace()}.orders")
    target.table = tables.create_orders(other, target.name, location=folder)
    host.run("ingest", target.name, target.local([1, 2], tmp_path))
    assert target.snapshots()[0].manifest_list in azure.files(folder)
    clickhouse = host.clickhouse(config=Gateway(host).collection)
    source = f"iceberg(icefence, url = iceberg_url('{target.name}'))"
    assert clickhouse.value(f"SELECT sum(id) FROM {source}") == 3


def test_a_folder_is_no_orphan(azure, host, target):
    host.configure({"gc.neighbours": "namespace"})
    azure.write(f"{target.folder}/data/day=1", b"", metadata={"hdi_isfolder": "true"})
    azure.write(orphan := f"{target.folder}/data/day=1/empty.parquet", b"")
    assert [each["path"] for each in host.json("gc", target.name)["orphans"]] == [orphan]


def test_only_the_gateway_reads_it(host, target):
    target.rival([1])
    first = tables.head_id(target.table)
    target.rival([2])
    reads = [f"iceberg_safe_attach('{target.name}')", f"iceberg_changes('{target.name}', {first})"]
    gateway = Gateway(host)
    clickhouse = host.clickhouse(config=gateway.collection)
    for read in reads:
        line = clickhouse.refusal(f"SELECT id FROM eval({read})")
        assert "is on Azure" in line
        assert "plan = gateway" in line
    host.configure({"plan": "gateway"})
    clickhouse.restart()
    found = [clickhouse.value(f"SELECT groupArraySorted(9)(id) FROM eval({r})") for r in reads]
    assert found == [[1, 2], [2]]


@pytest.fixture
def server(azure, host):
    """A ClickHouse with the account's key, in the collection that `host` names."""
    keys = f"<connection_string>{azure.connection_string}</connection_string>"
    server = host.listening_clickhouse(
        config=f"<named_collections><blobs>{keys}</blobs></named_collections>"
    )
    host.configure({"clickhouse.named-collection": "blobs"})
    host.configure({"url": server.url}, "clickhouse.default")
    return server


def test_export_compact_and_delete(azure, host, target, server):
    host.run(
        "export", target.name, "SELECT number AS id, 'eu' AS region, 0 AS total FROM numbers(3)"
    )
    for row, name in enumerate(["a b+%20é&='.parquet", "c,d.parquet", "e.gz"], 3):
        host.run("register", target.name, target.stage([row], name))
    target.rival([6, 7])
    assert host.json("delete", target.name, "--where", "id IN (1, 6)")["deleted_records"] == 2
    target.check([0, 2, 3, 4, 5, 7])
    host.run("compact", target.name)
    assert len(list(target.table.refresh().scan().plan_files())) == 1
    target.check([0, 2, 3, 4, 5, 7])

    target.rival([8])
    host.configure({"clickhouse.named-collection": None})
    assert "clickhouse.named-collection" in host.refusal("compact", target.name)
    target.check([0, 2, 3, 4, 5, 7, 8])

    host.configure({"clickhouse.named-collection": "blobs"})
    azure.delete(next(iter(target.table.scan("id = 8").plan_files())).file.file_path)
    head = tables.head_id(target.table)
    assert "does not exist" in host.refusal("compact", target.name)
    assert tables.head_id(target.table) == head


def test_a_file_list_does_not_skip_a_missing_file(azure, host, target, server):
    target.rival([9])
    first = tables.head_id(target.table)
    files = [target.stage([row]) for row in range(3)]
    host.run("register", target.name, *files)
    query = f"SELECT sum(id) FROM eval(iceberg_changes('{target.name}', {first}))"
    assert server.value(query) == 3
    azure.delete(files[1])
    said = server.error(f"{query} SETTINGS azure_ignore_file_doesnt_exist = 1")
    assert "404" in said or "does not exist" in said


@pytest.mark.parametrize("remover", ["gc", "purge"])
def test_a_neighbour_under_the_other_scheme_keeps_its_files(
    azure, host, tmp_path, cleanup, name, remover
):
    spellings = [azure.location(f"data/{name}", scheme) for scheme in ("abfss", "wasbs")]
    flags = (word for each in spellings for word in ("--allow-location", each))
    catalog = start_icefence(tmp_path / "catalog", azure, *flags)
    cleanup.enter_context(catalog.child)
    host.configure({"uri": catalog.uri, "allowed-locations": ",".join(spellings)})
    ours, theirs = (f"{catalog.new_namespace()}.orders" for _ in range(2))
    tables.create_orders(catalog, ours, location=f"{spellings[0]}/ours")
    shared = {"write.data.path": f"{spellings[1]}/ours/data"}
    tables.create_orders(catalog, theirs, location=f"{spellings[1]}/theirs", properties=shared)
    host.run("ingest", theirs, Target(catalog, theirs).local([1], tmp_path))
    (file,) = azure.files(f"{spellings[0]}/ours/data")
    if remover == "gc":
        assert host.json("gc", ours)["orphans"] == []
    else:
        host.run("register", ours, file)
        fetch("DELETE", f"{catalog.uri}{catalog.table_path(ours)}?purgeRequested=true").ok()
        assert azure.files(f"{spellings[0]}/ours") == [file]


def as_wasbs(location):
    return location.replace("abfss://", "wasbs://").replace(".dfs.", ".blob.")


@pytest.fixture
def both(azure, host, name, tmp_path, cleanup):
    """An abfss:// table, in a catalog that allows its folder under both schemes."""
    folder = azure.location(f"data/{name}")
    flags = ("--allow-location", folder, "--allow-location", as_wasbs(folder))
    catalog = start_icefence(tmp_path / "catalog", azure, *flags)
    cleanup.enter_context(catalog.child)
    host.configure({"uri": catalog.uri, "allowed-locations": f"{folder},{as_wasbs(folder)}"})
    made = Target(catalog, f"{catalog.new_namespace()}.orders")
    made.table = tables.create_orders(catalog, made.name, location=f"{folder}/orders")
    return made


def register_table(beside, name, file, **more):
    path = beside.catalog.table_path(beside.name).removesuffix("tables/orders") + "register"
    body = {"name": name, "metadata-location": file, **more}
    return fetch("POST", beside.catalog.uri + path, body)


def test_a_file_registered_under_the_other_scheme_outlives_the_log(both):
    shared = both.table.metadata_location
    register_table(both, "copy", as_wasbs(shared)).ok()
    updates = {"write.metadata.previous-versions-max": "1"}
    updates |= {"write.metadata.delete-after-commit.enabled": "true"}
    files = []
    for number in range(4):
        change = {"action": "set-properties", "updates": {**updates, "n": str(number)}}
        files.append(both.catalog.commit(both.name, [change]).ok().json()["metadata-location"])
    assert both.exists(shared)
    assert not both.exists(files[0])


def test_the_other_scheme_does_not_wind_a_table_back(both):
    first = both.table.metadata_location
    both.set({"n": "1"})
    assert b"an older state" in register_table(both, "orders", as_wasbs(first), overwrite=True).body


def test_a_damaged_neighbour_under_the_other_scheme_stops_a_purge(azure, both):
    first, copy = both.table.metadata_location, f"{both.folder}/metadata/copy.metadata.json"
    azure.write(copy, azure.read(first))
    register_table(both, "copy", as_wasbs(copy)).ok()
    azure.delete(copy)
    path = both.catalog.table_path(both.name)
    fetch("DELETE", f"{both.catalog.uri}{path}?purgeRequested=true")
    assert both.exists(first)


def test_a_file_that_is_live_under_the_other_scheme_is_not_registered_again(host, both):
    file = both.stage([1], folder=f"{both.folder}/data")
    folder = both.folder
    for location, path, status in ((as_wasbs(folder), as_wasbs(file), 0), (folder, file, 1)):
        both.catalog.commit(both.name, [{"action": "set-location", "location": location}]).ok()
        said = host.run("register", both.name, path, status=status).stderr
    assert "already in the table" in said
