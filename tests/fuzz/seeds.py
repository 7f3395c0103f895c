"""Writes the inputs that each fuzz target starts from. Usage: seeds.py FOLDER"""

import base64
import datetime
import decimal
import gzip
import hashlib
import hmac
import json
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from pyarrow import orc, parquet
from pyiceberg.transforms import BucketTransform, DayTransform, IdentityTransform, TruncateTransform

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness.peers import start_icefence
from harness.plain_commits import SCHEMA, add, assert_ref, set_ref

UUID = {"type": "assert-table-uuid", "uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1"}
ROWS = pa.table(
    {
        "id": [1],
        "n": pa.array([None], pa.int32()),
        "s": ["abc"],
        "d": [datetime.date(2026, 1, 1)],
        "ts": pa.array([10**15], pa.timestamp("us", "UTC")),
        "f": pa.array([-0.0], pa.float32()),
        "g": [1.5],
        "m": pa.array([decimal.Decimal("1.50")], pa.decimal128(20, 2)),
        "b": [True],
    }
)
NESTED = pa.table(
    {
        "r": [{"a": 1}],
        "l": [[1, None]],
        "k": pa.array([{"x": [b"y"]}], pa.map_(pa.string(), pa.list_(pa.binary()))),
    }
)
CONFIG = """[icefence]
state-dir = state ; a comment
table-cache-size = 4 MiB
[Catalog.default]
uri = "https://catalog.example/v1/"
credential = id:se;cr#et=
token.file = token.txt
header.X-Team = a
trusted-hosts = a.example, http://b.example:81
allowed-locations = s3://lake/, file:///srv/w
sql.tables = shop.*, `a b`.c
ssl.verify = no
verify = catalog
[table.shop.orders]
staging-prefix = s3://lake/in
"""


def commit_requests():
    snapshot = {"snapshot-id": 3, "parent-snapshot-id": 2, "sequence-number": 3}
    snapshot |= {"timestamp-ms": 1500, "manifest-list": "s3://b/t/3.avro", "first-row-id": 3}
    snapshot |= {"added-rows": 2, "summary": {"operation": "append"}, "schema-id": 0}
    spec = {"spec-id": 1, "fields": [{"source-id": 1, "name": "p", "transform": "truncate[3]"}]}
    sort = {"source-id": 1, "transform": "identity", "direction": "asc"}
    order = {"order-id": 1, "fields": [sort | {"null-order": "nulls-last"}]}
    statistics = {"snapshot-id": 2, "statistics-path": "s3://b/t/s", "file-size-in-bytes": 9}
    statistics |= {"file-footer-size-in-bytes": 1, "blob-metadata": []}
    key = {"key-id": "k", "encrypted-key-metadata": "AA=="}
    actions = {
        "assign-uuid": {"uuid": UUID["uuid"]},
        "upgrade-format-version": {"format-version": 3},
        "add-schema": {"schema": SCHEMA},
        "set-current-schema": {"schema-id": -1},
        "add-spec": {"spec": spec},
        "set-default-spec": {"spec-id": -1},
        "add-sort-order": {"sort-order": order},
        "set-default-sort-order": {"sort-order-id": -1},
        "set-location": {"location": "s3://b/u"},
        "set-properties": {"updates": {"write.metadata.previous-versions-max": "1"}},
        "remove-properties": {"removals": ["a"]},
        "remove-snapshot-ref": {"ref-name": "old"},
        "remove-snapshots": {"snapshot-ids": [1]},
        "set-statistics": {"statistics": statistics},
        "set-partition-statistics": {"partition-statistics": statistics},
        "remove-statistics": {"snapshot-id": 2},
        "remove-partition-specs": {"spec-ids": [0]},
        "remove-schemas": {"schema-ids": [0]},
        "add-encryption-key": {"encryption-key": key},
        "remove-encryption-key": {"key-id": "k"},
    }
    updates = [{"action": action, **members} for action, members in actions.items()]
    for chosen in [*([each] for each in updates), updates, [add(snapshot), set_ref(3)]]:
        yield {"requirements": [UUID, assert_ref(2)], "updates": chosen}
    yield {"requirements": [{"type": "assert-create"}], "updates": updates[:10]}
    yield {"name": "t", "schema": SCHEMA, "partition-spec": spec, "write-order": order}
    version = {"version-id": 1, "timestamp-ms": 1, "schema-id": 0, "summary": {}}
    version |= {"default-namespace": ["n"]}
    version |= {"representations": [{"type": "sql", "sql": "select 1", "dialect": "x"}]}
    yield {"name": "v", "schema": SCHEMA, "view-version": version, "properties": {}}


def data_files(write, codecs):
    for rows in (ROWS, NESTED, *(ROWS.select([name]) for name in ROWS.column_names)):
        for codec in codecs if rows is ROWS else codecs[:1]:
            sink = pa.BufferOutputStream()
            write(rows, sink, compression=codec)
            yield sink.getvalue().to_pybytes()


def table_files():
    """The metadata files and the Avro files of tables that PyIceberg wrote."""
    with tempfile.TemporaryDirectory() as folder:
        catalog = start_icefence(Path(folder))
        with catalog.child:
            namespace = catalog.new_namespace()
            for version, codec in [(2, "null"), (1, "null"), (2, "gzip"), (2, "zstd")]:
                properties = {"format-version": version, "write.avro.compression-codec": codec}
                name = f"{namespace}.t{version}{codec}"
                table = catalog.client.create_table(name, ROWS.schema, properties=properties)
                with table.update_spec() as spec:
                    spec.add_field("id", BucketTransform(4)).add_field("s", TruncateTransform(2))
                    spec.add_field("ts", DayTransform()).add_field("m", IdentityTransform())
                table.append(ROWS)
                with table.update_schema() as schema:
                    schema.rename_column("n", "k2").union_by_name(NESTED.schema)
        found = [path for path in Path(folder).rglob("*") if path.is_file()]
        return [[p.read_bytes() for p in found if p.suffix == end] for end in (".json", ".avro")]


def requests():
    """With the secrets, signing key and clock of request_target.c."""
    key = hmac.digest(b"key", hashlib.sha256(b"client-secret").hexdigest().encode(), "sha256")
    claim = "icefence~3601000~bob~"
    issued = claim + hmac.digest(key, claim.encode(), "sha256").hex()
    bearer = "Authorization: Bearer static-token\n"
    basic = base64.b64encode(b"bob:client-secret").decode()
    login = "POST /v1/oauth/tokens\n"
    exchange = "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Atoken-exchange"
    return [
        "GET /health",
        "GET /ready",
        f"GET /metrics\n{bearer}",
        f"GET /v1/config?warehouse=a+b\nauthorization: bearer  {issued}\n",
        f"GET /v1/namespaces?pageToken=a%2520b&pageSize=1\n{bearer}",
        f"GET /v1/namespaces?parent=a%1Fb\n{bearer}",
        f"GET /v1/namespaces/a%1F%C3%A9/tables/t%2Fu?snapshots=refs\n{bearer}",
        f"DELETE /v1/namespaces/a/views/v\n{bearer}",
        f'POST /v1/namespaces/a/tables/t/metrics\n{bearer}\n{{"report-type":"scan-report"}}',
        f"{login}\ngrant_type=client_credentials&client_id=bob&client_secret=client-secret",
        f"{login}Authorization: Basic {basic}\n\ngrant_type=client_credentials&scope=catalog",
        f"{login}\ngrant_type={exchange}&subject_token={issued}",
    ]


def catalog_replies(metadata):
    config = {"defaults": {"s3.region": "eu-1", "rest-page-size": "2", "x": "y"}}
    config["overrides"] = {"prefix": "a b/c", "namespace-separator": "%2E", "x": None}
    config["overrides"] |= {"uri": "http://127.0.0.1:1/c"}
    offer = json.dumps(config | {"idempotency-key-lifetime": "P1DT30M"})
    keys = {"s3.access-key-id": "a", "s3.secret-access-key": "b", "gcs.oauth2.token": "c"}
    keys |= {"s3.endpoint": "http://127.0.0.1:2", "s3.session-token-expires-at-ms": "9000"}
    tables = ['!404{"error":{"message":"m","type":"NoSuchWarehouseException","code":404}}']
    for folder in ("s3://b/t", "gs://b/t", "file:///t"):
        reply = {"metadata-location": f"{folder}/1.json", "config": keys}
        reply["storage-credentials"] = [{"prefix": folder, "config": keys}]
        reply["metadata"] = json.loads(metadata) | {"location": folder}
        tables.append(f"{offer}\f{json.dumps(reply)}")
    page = {"identifiers": [{"namespace": ["a", "b"], "name": "t"}]}
    pages = [offer, json.dumps(page | {"next-page-token": "n"}), "!503", json.dumps(page)]
    return tables, ["\f".join(pages)]


def texts(metadata):
    """A list of inputs for each parser of texts_target.c, in its order."""
    entry = "<Contents><Key>t/a%20b&amp;</Key><Size>1</Size>"
    entry += "<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>n</NextContinuationToken>"
    pages = [
        f'<?xml version="1.0"?><ListBucketResult>{entry}{end}</ListBucketResult>'
        for end in (more, "<EncodingType>url</EncodingType>")
    ]
    writer_mark = f"v1 epoch=1 first=2 last=4 snapshot=2 files={'0' * 16} commit=2"
    attempt = {"table": "c:n.t", "table-uuid": "u", "branch": "main", "request": "{}"}
    attempt |= {"snapshot-id": 3, "parent-id": 2, "asserted-id": 2, "sequence-number": 3}
    attempt |= {"witness-key": None, "began-ms": 1, "written": ["s3://b/m"], "registered": []}
    record = json.dumps(attempt)
    checksum = hashlib.sha256(record.encode()).hexdigest()
    mark = {"version": 1, "uuid": "u", "location": "s3://b/2", "sequence-number": 6}
    mark |= {"superseded": [[-6, 9]], "retired": [["t", -5, 3]], "verdicts": [[9, 1, 0]]}
    by_parser = [
        *catalog_replies(metadata),
        ["\f".join(pages), "!403<Error><Code>AccessDenied</Code><Message>m</Message></Error>"],
        [
            "s3://b/t/*/a?*.orc\ns3://b/t/d/abc.orc",
            "s3://b/**/?.*\ns3://b/t/d/é.orc",
            "s3://b/t/*\ns3://b/t",
        ],
        ["1\ta\\tb\\\\\n\\N\t\n", "!500Code: 60. DB::Exception: pw"],
        ["daily 1", *(f"writer=w, batch={n},epoch=1\n{writer_mark}" for n in (1, 4, 5))],
        ["skip_deletes, Marker,row-ids,until=-3,max-files = 2,max-bytes=100"],
        ["# c\r\na.b = c\\\n  d\n! e\nf\\ g:\\u00e9\\t\nh i\n"],
        [f"icefence-journal 1 w {len(record):10} {checksum}\n{record}"],
        [record],
        [json.dumps(mark), json.dumps(mark | {"uuid": "v"})],
        ["base: &b\n  uri: 'x'\ncatalog:\n  a:\n    <<: *b\n    s3.region: [1, {k: *b}]\n"],
        [f"# c\r\nclient etl read-write sha256:{checksum}\ntoken t read-only sha256:{'0' * 64}\n"],
        ['{"access_token":"t","token_type":"bearer","expires_in":60}\f{}', '!400{"error":"e"}'],
        [
            "id Int32, `a t` DateTime64(6, 'UTC'), s Tuple(x Nullable(Decimal(9, 2)), m Map("
            "Enum8('a' = 1), Array(Float32))) COMMENT 'c'\nday(`a t`), bucket(4, id), s.x\n"
            "truncate(id, 2) DESC NULLS FIRST\ns.y FixedString(3) NULL\nid TO key\ns.x\n"
            "s.m.value.element Float64"
        ],
    ]
    return [chr(number) + each for number, inputs in enumerate(by_parser) for each in inputs]


def main():
    metadata, avro = table_files()
    seeds = {
        "table_ref": ["shop.orders", " c:a.`b ``\\n`.t@main ", "a.b@-12", "a.*, `x,y`.z, *"],
        "filter": [
            "id = 1 AND (s IN ('a''b', 'c\\n') OR NOT b) AND r.a IS NOT NULL",
            "d BETWEEN DATE '2026-01-01' AND '2026-02-01' OR ts >= TIMESTAMP '2026-01-01 10:00Z'",
            "-1.5e3 < `g` AND \"m\" <> 12.25 AND f != 0 AND ns < '2026-01-01T00:00:00.123456789'",
            "u = '9c12d441-03fe-4693-9a96-a0705ddf69c1' OR x = 'abc' OR y > '' OR t = '10:00:01'",
            "ts > now() - INTERVAL 7 DAY + INTERVAL '1 hour' AND today() - INTERVAL 1 MONTH < d",
        ],
        "config": [CONFIG, CONFIG.replace("\n", "\r\n").encode("utf-16")],
        "rowbinary": [
            b"\x002\n\x03a.b\x03a.b1\n\x00",
            b"\x011\n\x01x\x01\x00\x00\x00\x00\x00\x00\x00",
        ],
        "metadata": [*metadata, gzip.compress(metadata[0])],
        "commit_request": [json.dumps(each, separators=",:") for each in commit_requests()],
        "avro": avro,
        "parquet": data_files(parquet.write_table, ["none"]),
        "orc": data_files(orc.write_table, ["uncompressed", "zlib", "snappy", "zstd", "lz4"]),
        "request": requests(),
        "gateway_request": [
            "GET /bucket/v1_1_0/a%20b?list-type=2&prefix=x%2F\nRange: bytes=1-5\n"
            "Authorization: Bearer gateway-secret-key\n",
            "HEAD /bucket/key?b=1&a=2\nHost: h\nx-amz-date: 19700101T000001Z\nRange: bytes=-5\n"
            "Authorization: AWS4-HMAC-SHA256 Credential=key/19700101/r/s3/aws4_request, "
            "SignedHeaders=host;x-amz-date, Signature=00\n",
        ],
        "gateway_footer": [
            *data_files(parquet.write_table, ["none"]),
            *data_files(orc.write_table, ["uncompressed", "zlib"]),
        ],
        "texts": texts(min(metadata, key=len)),
    }
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(
                seed.encode() if isinstance(seed, str) else seed
            )


if __name__ == "__main__":
    main()
