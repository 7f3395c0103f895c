"""G1 to G5. Most tests speak to the gateway as ClickHouse would, but without its retries."""

import json
import re
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.exceptions import ClientError

from harness.commits import parquet
from harness.gateway import Gateway
from harness.process import free_port, wait_until
from harness.tables import create_orders, head_id, orders
from harness.web import Reply

pytestmark = pytest.mark.sanitize


def listing(gateway, url):
    _, bucket, folder, _ = urlsplit(url).path.split("/")
    return gateway.request(f"/{bucket}?list-type=2&prefix={folder}/metadata/")


def fetch_path(gateway, url, path):
    """Gets what a path in derived metadata stands for."""
    return gateway.request(urlsplit(url).path + path.split("/", 3)[3])


def derived(gateway, url):
    """The names and bytes of the metadata file and of the manifest list."""
    key = re.search(rb"<Key>(.*)</Key>", listing(gateway, url)[1])[1].decode()
    status, metadata = gateway.request(f"/{urlsplit(url).path.split('/')[1]}/{key}")
    assert status == 200
    path = json.loads(metadata)["snapshots"][-1]["manifest-list"]
    status, manifests = fetch_path(gateway, url, path)
    assert status == 200
    return {key: metadata, path: manifests}


def data_files(table):
    return [task.file.file_path for task in table.scan().plan_files()]


def twin(site, new_host, **settings):
    """Another gateway with the same key."""
    host = new_host({**site.catalog.settings(), **settings})
    return Gateway(host, {"secret-access-key": site.gateway.secret_key})


def test_g1_a_url_keeps_its_meaning_on_any_gateway(site, name, new_host):
    table = create_orders(site.catalog, name, [1])
    url = site.gateway.table_url(name)
    table.append(orders([2]))
    table.update_schema().rename_column("id", "key").commit()
    other = url.replace(site.gateway.url, twin(site, new_host).url)
    for each in (url, other):
        assert site.engine.rows(f"SELECT id FROM iceberg(icefence, url = '{each}')") == [(1,)]


def test_g1_an_edited_url_is_refused(site, name, new_host):
    table = create_orders(site.catalog, name, [1])
    old = head_id(table)
    table.append(orders([2]))
    url = site.gateway.table_url(name).replace(str(head_id(table)), str(old))
    status, body = listing(twin(site, new_host), url)
    assert status == 403
    assert b"unknown pin" in body


def test_g1_sql_tables_binds_urls_and_listings(site, name, new_host):
    create_orders(site.catalog, name, [1])
    create_orders(site.catalog, f"{name}_public", [1])
    narrow = twin(site, new_host, **{"sql.tables": f"{name}_public"})
    space = name.split(".")[0]
    for status, body in (
        listing(narrow, site.gateway.table_url(name)),
        narrow.request(f"/_icefence/v1/url?table={name}"),
        narrow.request(f"/v1/default/namespaces/{space}/tables/orders"),
    ):
        assert status == 403
        assert b"sql.tables" in body
    assert json.loads(narrow.request("/v1/default/namespaces")[1]) == {"namespaces": [[space]]}
    tables = json.loads(narrow.request(f"/v1/default/namespaces/{space}/tables")[1])
    assert [table["name"] for table in tables["identifiers"]] == ["orders_public"]


def test_g1_a_url_ends_with_its_snapshot_or_its_table(site, name):
    def refused(url, why):
        wait_until(lambda: why in listing(site.gateway, url)[1], "the URL is refused")

    table = create_orders(site.catalog, name, [1])
    first, old_url = head_id(table), site.gateway.table_url(name)
    assert listing(site.gateway, old_url)[0] == 200
    table.append(orders([2]))
    url = site.gateway.table_url(name)
    table.maintenance.expire_snapshots().by_id(first).commit()
    refused(old_url, b"has expired")
    assert listing(site.gateway, url)[0] == 200
    site.catalog.client.drop_table(name)
    refused(url, b"no such table")
    create_orders(site.catalog, name, [3])
    refused(url, b"created again")


def test_g2_derived_bytes_depend_on_the_snapshot_alone(site, name, new_host):
    table = create_orders(site.catalog, name, [1], [2])
    earlier = derived(site.gateway, site.gateway.table_url(name))
    table.append(orders([3]))
    stored = site.catalog.storage.files(table.location())
    url = site.gateway.table_url(name)
    warm = derived(site.gateway, url)
    assert warm == derived(twin(site, new_host), url)
    assert not set(warm) & set(earlier)
    assert site.catalog.storage.files(table.location()) == stored


def test_g3_only_the_files_of_the_snapshot_are_served(site, name):
    table = create_orders(site.catalog, name, [1])
    url, (own,) = site.gateway.table_url(name), data_files(table)
    table.append(orders([2]))
    (later,) = set(data_files(table)) - {own}
    assert fetch_path(site.gateway, url, own)[1].startswith(b"PAR1")
    roundabout = own.replace("/data/0", "/data/../data/0")
    for path in (later, table.metadata_location, roundabout, "s3://data/../../etc/passwd"):
        status, body = fetch_path(site.gateway, url, path)
        assert status == 403
        assert b"has no file" in body, path


def test_g3_a_file_outside_the_allowed_locations_is_refused(site, name, new_host):
    table = create_orders(site.catalog, name, [1])
    narrow = twin(site, new_host, **{"allowed-locations": f"{table.location()}/metadata/"})
    status, body = listing(narrow, site.gateway.table_url(name))
    assert status == 403
    assert b"allowed" in body


def test_g3_every_route_needs_the_key_and_none_writes(site, name):
    table = create_orders(site.catalog, name, [1])
    gateway, path = site.gateway, urlsplit(site.gateway.table_url(name)).path
    file = path + data_files(table)[0].split("/", 3)[3]
    load = f"/v1/default/namespaces/{name.split('.')[0]}/tables/orders"
    for target in (file, load, "/v1/config", f"/_icefence/v1/url?table={name}"):
        status, body = gateway.request(target)
        assert status == 200
        assert gateway.secret_key.encode() not in body
        assert site.catalog.storage.secret_key.encode() not in body
        for headers in ({}, {"Authorization": f"Bearer {gateway.secret_key}x"}):
            assert gateway.request(target, headers=headers)[0] == 403
        for method in ("PUT", "POST", "DELETE"):
            status, body = gateway.request(target, method)
            assert status == 403
            assert b"read-only" in body

    def get(secret, **options):
        keys = {"aws_access_key_id": gateway.access_key, "aws_secret_access_key": secret}
        client = boto3.client("s3", "us-east-1", endpoint_url=gateway.url, **keys)
        _, bucket, key = file.split("/", 2)
        return client.get_object(Bucket=bucket, Key=key, **options)["Body"].read()

    whole = get(gateway.secret_key)
    for asked, part in (("0-3", whole[:4]), ("-9", whole[-9:]), ("7-", whole[7:])):
        assert get(gateway.secret_key, Range=f"bytes={asked}") == part
    with pytest.raises(ClientError, match="gateway's key"):
        get(gateway.secret_key + "x")


def test_g3_the_gateway_listens_on_loopback_only(site, new_host):
    host = new_host(site.catalog.settings())
    keys = {"access-key-id": "a", "secret-access-key": "s" * 16}
    host.configure({**keys, "listen": f"0.0.0.0:{free_port()}"}, "gateway")
    worker = host.clickhouse()
    assert "loopback" in worker.refusal("SELECT iceberg_url('a.b')")


def test_g4_each_lookup_asks_the_catalog(site, name):
    table = create_orders(site.catalog, name, [1])
    assert listing(site.gateway, site.gateway.table_url(name))[0] == 200
    table.append(orders([2]))
    assert f"_{head_id(table)}_" in site.gateway.table_url(name)


def test_g4_a_path_that_returns_with_other_rows_is_read_anew(site, name):
    table = create_orders(site.catalog, name)
    path, sizes = f"{table.location()}/today.parquet", set()
    for number in (3, 4):
        contents = parquet(orders([number]))
        sizes.add(len(contents))
        site.catalog.storage.write(path, contents)
        table.add_files([path])
        site.gives(name, [number])
        table.delete()
    assert len(sizes) == 1


def test_g5_a_failure_has_a_status_that_clickhouse_neither_retries_nor_skips(site, name):
    table = create_orders(site.catalog, name, [1])
    url, (path,) = site.gateway.table_url(name), data_files(table)
    assert listing(site.gateway, url)[0] == 200
    site.catalog.storage.delete(path)
    status, body = fetch_path(site.gateway, url, path)
    assert status == 403
    assert path.encode() in body


def test_g4_and_g5_no_cache_answers_for_the_catalog_and_refusals_arrive(
    site, name, new_host, new_proxy
):
    table = create_orders(site.catalog, name, [1])
    proxy = new_proxy(site.catalog.uri)
    host = new_host({**site.catalog.settings(), "uri": proxy.url, "timeout-ms": 500})
    gateway = Gateway(host)
    engine = host.clickhouse(config=gateway.collection)
    engine.query(gateway.database_sql())
    queries = [f"SELECT sum(id) FROM {source}" for source in site.sources(name)]
    assert [engine.value(sql) for sql in queries] == [1, 1]

    table.append(orders([2]))
    site.catalog.storage.delete(data_files(table)[0])
    for sql in queries:
        before = refusals(gateway)
        assert ".parquet" in engine.refusal(sql)
        assert refusals(gateway) - before <= 2

    proxy.on("GET", "/tables/", Reply.error(503, "down for repairs"), times=None)
    for sql in queries:
        before = refusals(gateway)
        assert "down for repairs" in engine.refusal(sql)
        assert refusals(gateway) - before <= 2
    gateway.close()
    assert "start it with `icefence serve`" in engine.refusal(queries[0])


def refusals(gateway):
    metrics = gateway.request("/metrics")[1].decode()
    return int(re.search(r"(?m)^icefence_gateway_refusals_total (\d+)", metrics)[1])
