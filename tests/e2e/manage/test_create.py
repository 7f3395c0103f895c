"""`icefence create`."""

import pytest

from harness import faults
from harness.commits import COMMIT
from harness.web import Reply

COLUMNS = "id Int64, at DateTime, place Tuple(city String, zip Nullable(UInt16)), day Date"


@pytest.mark.catalogs("icefence", "java", "seaweedfs")
def test_the_catalog_keeps_the_whole_definition(catalog, host, name):
    spec = "hour(at), bucket(id, 4), truncate(3, place.city), years(day), place.zip, void(id)"
    options = (
        "--partition-by",
        spec,
        "--sort-by",
        "day(at) DESC NULLS FIRST, id",
        "--set",
        "a=b=c",
    )
    assert host.json("create", name, "--columns", COLUMNS, *options)["changed"]
    table = catalog.client.load_table(name)
    assert [(f.field_id, f.source_id, f.name, str(f.transform)) for f in table.spec().fields] == [
        (1000, 2, "at_hour", "hour"),
        (1001, 1, "id_bucket_4", "bucket[4]"),
        (1002, 5, "place.city_trunc_3", "truncate[3]"),
        (1003, 4, "day_year", "year"),
        (1004, 6, "place.zip", "identity"),
        (1005, 1, "id_null", "void"),
    ]
    assert [str(field) for field in table.sort_order().fields] == [
        "day(2) DESC NULLS FIRST",
        "1 ASC NULLS FIRST",
    ]
    assert table.properties["a"] == "b=c"
    assert table.properties["icefence.register.readers"] == "all"
    assert table.properties["write.metadata.delete-after-commit.enabled"] == "true"

    assert not host.json("create", name, "--columns", COLUMNS, *options)["changed"]
    assert "another partitioning" in host.refusal("create", name, "--columns", COLUMNS)


@pytest.mark.catalogs("icefence")
def test_a_list_as_an_editor_saves_it_and_the_list_that_is_shown(catalog, host, namespace):
    saved = "\ufeff(\r\n  `order id` BIGINT NOT NULL comment 'it''s',\r\n"
    saved += "  tags array(string) null,\r\n)"
    shown = host.json("create", f"{namespace}.new.a", "--columns", saved)["columns"]
    assert shown == "`order id` long, tags Nullable(Array(string))"
    assert catalog.client.load_table(f"{namespace}.new.a").schema().fields[0].doc == "it's"
    assert host.json("create", f"{namespace}.b", "--columns", shown)["columns"] == shown


@pytest.mark.catalogs("icefence")
def test_a_location(catalog, host, name):
    create = ("create", name, "--columns", "id Int8", "--location")
    folder = f"{catalog.root}/chosen/{name}"
    assert host.json(*create, folder)["location"] == folder
    assert not host.json(*create, f"{folder}/")["changed"]
    assert "exists, in" in host.refusal(*create, f"{folder}2")


def test_like_a_clickhouse_table(site):
    site.engine.query("""
        CREATE TABLE default.source (
            id UInt64 COMMENT 'the key', small UInt8, medium UInt32, at DateTime('Asia/Tokyo'),
            fine DateTime64(9), kind Enum8('a, (b' = -1, 'c' = 2), ip IPv6, code FixedString(3),
            label LowCardinality(Nullable(String)), price Decimal64(4), pair Tuple(Int8, String),
            counts Map(String, Array(Nullable(Float32))), big UInt256,
            peak SimpleAggregateFunction(max, Int16), stored Date MATERIALIZED toDate(at),
            computed UInt8 ALIAS small
        ) ENGINE = MergeTree ORDER BY id""")
    name, like = site.new_name(), ("--like", "default.source")
    assert "column 'big': Iceberg has no type" in site.host.refusal("create", name, *like)
    like += ("--columns", "big String")
    assert "needs --format-version 3" in site.host.refusal("create", name, *like)
    assert site.host.json("create", name, *like, "--format-version", 3)["columns"] == (
        "id decimal(20, 0), small int, medium long, at timestamptz, fine timestamptz_ns,"
        " kind string, ip string, code fixed[3], label Nullable(string), price decimal(18, 4),"
        " pair Tuple(_1 int, _2 string), counts Map(string, Array(Nullable(float))), big string,"
        " peak int, stored date"
    )
    assert site.catalog.client.load_table(name).schema().find_field("id").doc == "the key"
    assert "default.gone" in site.host.refusal("create", name, "--like", "default.gone")
    assert "no column 'bgi'" in site.host.refusal("create", name, *like[:3], "big String, bgi Bool")


BAD = [
    (("--columns", "id Int128"), "no type that holds Int128"),
    (("--columns", "id Decimal(50, 2)"), "more than 38 digits"),
    (("--columns", "id"), "expected a type at the end"),
    (("--columns", "id Int64 DEFAULT 1"), "not 'DEFAULT'"),
    (("--columns", "id Int64, id String"), "two columns"),
    (("--columns", "id Int64, ID String"), "Spark cannot tell"),
    (("--columns", "m Map(Nullable(String), Int8)"), "key cannot be Nullable"),
    (("--columns", "a list<int>"), "Array(T)"),
    (("--columns", "a " + "Array(" * 10_000), "nested more than 30"),
    (("--partition-by", "day(ta)"), "unknown column 'ta'"),
    (("--partition-by", "toYYYYMM(at)"), "no transform 'toYYYYMM'"),
    (("--partition-by", "hour(day)"), "hour does not apply"),
    (("--partition-by", "bucket(0, id)"), "a whole number from 1"),
    (("--partition-by", "bucket(id)"), "bucket needs a number"),
    (("--partition-by", "day(at), month(at)"), "repeats the field 'at_day'"),
    (("--partition-by", "place"), "is a struct"),
    (("--sort-by", "id sideways"), "not 'sideways'"),
    (("--set", "owner"), "KEY=VALUE"),
    (("--set", "format-version=3"), "use --format-version"),
    (("--set", "icefence.register.readers=some"), "use all, default or clickhouse"),
    (("--set", "history.expire.max-snapshot-age-ms=7d"), "whole number"),
]


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence")
def test_bad_input_and_a_dry_run_write_nothing(host, proxy):
    for options, words in BAD:
        assert words in host.refusal("create", "fresh.t", "--columns", COLUMNS, *options), options
    assert "whole table" in host.refusal("create", "fresh.t@b", "--columns", COLUMNS)
    report = host.json("create", "fresh.t", "--columns", COLUMNS, "--dry-run")
    assert (report["change"], report["changed"]) == ("create the table", False)
    assert not proxy.seen("POST", "/")


@pytest.mark.catalogs("icefence")
def test_a_lost_reply_and_a_rival(catalog, host, new_host, proxy, name):
    proxy.on(*COMMIT, faults.applied(Reply.error(503)))
    assert host.json("create", name, "--columns", COLUMNS)["changed"]
    rival = new_host(catalog.settings())
    proxy.on(*COMMIT, faults.before(lambda: rival.run("create", name + "2", "--columns", "x Int8")))
    assert "exists, with other columns" in host.refusal("create", name + "2", "--columns", COLUMNS)


@pytest.mark.catalogs("icefence")
def test_both_sides_of_the_limits(host):
    def create(columns, *options, status=0):
        arguments = ("create", "fresh.t", "--dry-run", "--columns", columns, *options)
        return host.run(*arguments, status=status).stderr

    create(f"a {'Array(' * 29}Int8{')' * 29}")
    assert "nested more than 30" in create(f"a {'Array(' * 30}Int8{')' * 30}", status=1)
    terms = [f"bucket({n + 1}, a)" for n in range(101)]
    create("a Int8", "--partition-by", ",".join(terms[:100]))
    assert "more than 100" in create("a Int8", "--sort-by", ",".join(terms), status=1)
