"""Credentials, TLS, allowed locations and purge."""

import base64
import json
import ssl
import subprocess
import urllib.request
from urllib.parse import urlencode

import pyarrow as pa
import pytest

from harness import install
from harness.process import wait_until
from harness.server import Api, refusal
from harness.web import fetch

pytestmark = pytest.mark.sanitize
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"


def add_principal(file, *words):
    argv = [install.binary("icefence-catalog"), "add", *words, "--credentials", file]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def credentials(tmp_path):
    return tmp_path / "credentials"


@pytest.fixture
def secrets(credentials):
    return {
        "etl": add_principal(credentials, "client", "etl", "read-write"),
        "dashboard": add_principal(credentials, "token", "dashboard", "read-only"),
    }


def ask_token(api, headers=None, **form):
    body = urlencode({"grant_type": "client_credentials", **form}).encode()
    return fetch("POST", f"{api.catalog.uri}/v1/oauth/tokens", body, headers)


def bearing(api, token):
    return Api(api.catalog, {"Authorization": f"Bearer {token}"})


def log_in(api, secret):
    return ask_token(api, client_id="etl", client_secret=secret).ok().json()["access_token"]


def test_roles(new_server, credentials, secrets):
    api = new_server("--credentials", credentials)
    token = log_in(api, secrets["etl"])
    table = bearing(api, token).new_table()
    table.api = bearing(api, secrets["dashboard"])
    assert "read-only" in table.refuses(403, {"action": "set-properties", "updates": {"a": "1"}})
    refusal(table.api.send("DELETE", table.path), 403)

    other_name, later = token.replace("~etl~", "~dashboard~"), token.replace("~1", "~2", 1)
    for wrong in ("", "x", secrets["etl"], token[:-1], other_name, later, "icefence~"):
        refusal(bearing(api, wrong).send("GET", table.path), 401, "NotAuthorizedException")
    refusal(api.send("GET", "config"), 401)
    refusal(api.send("POST", "namespaces", b" " * 20_000), 401)
    statuses = [
        fetch("GET", f"{api.catalog.uri}/{p}").status for p in ("health", "ready", "metrics")
    ]
    assert statuses == [200, 200, 401]

    stored = credentials.read_text() + api.catalog.child.output()
    assert not any(secret in stored for secret in [*secrets.values(), token])
    assert {line["who"] for line in api.log() if line.get("outcome") == "committed"} == {"etl"}


def test_the_token_route(new_server, credentials, secrets):
    api = new_server("--credentials", credentials)
    for name, secret in [("etl", "x"), ("x", secrets["etl"]), ("dashboard", secrets["dashboard"])]:
        refused = ask_token(api, client_id=name, client_secret=secret)
        assert (refused.status, refused.json()["error"]) == (401, "invalid_client")
    assert ask_token(api, grant_type="password").json()["error"] == "unsupported_grant_type"
    assert ask_token(api, grant_type=EXCHANGE, subject_token="x").status == 401

    basic = base64.b64encode(f"etl:{secrets['etl']}".encode()).decode()
    first = ask_token(api, {"Authorization": f"Basic {basic}"}).ok().json()["access_token"]
    renewed = ask_token(api, grant_type=EXCHANGE, subject_token=first).ok().json()["access_token"]
    bearing(api, renewed).new_namespace()
    route = {"oauth2-server-uri": f"{api.catalog.uri}/v1/oauth/tokens"}
    api.catalog.new_client(credential=f"etl:{secrets['etl']}", **route).create_namespace("theirs")


def test_tokens_hold_on_every_server_until_they_expire_or_the_secret_changes(
    new_server, db, credentials, secrets
):
    flags = *db, "--credentials", credentials
    token = log_in(new_server(*flags), secrets["etl"])
    brief = new_server(*flags, "--token-lifetime", 1)
    bearing(brief, token).send("GET", "config").ok()
    expiring = bearing(brief, log_in(brief, secrets["etl"]))
    wait_until(lambda: expiring.send("GET", "config").status == 401, "the token expires")

    credentials.unlink()
    add_principal(credentials, "client", "etl", "read-write")
    refusal(bearing(new_server(*flags), token).send("GET", "config"), 401)


def test_an_open_server_refuses_web_pages(api):
    refusal(api.send("GET", "namespaces", Origin="https://example.org"), 403)


def test_tls(new_server, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    argv = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=test"]
    argv += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(argv, check=True, capture_output=True)
    catalog = new_server("--tls-cert", cert, "--tls-key", key).catalog
    catalog.uri = catalog.uri.replace("http:", "https:")
    trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cert))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)
    opener.open(f"{catalog.uri}/v1/namespaces", b'{"namespace":["n"]}').close()
    wide = [{"id": n, "name": f"c{n}", "required": False, "type": "int"} for n in range(1, 2000)]
    body = json.dumps({"name": "t", "schema": {"type": "struct", "fields": wide}}).encode()
    with opener.open(f"{catalog.uri}/v1/namespaces/n/tables", body) as reply:
        assert json.load(reply)["metadata"]["schemas"][0]["fields"] == wide


def test_locations_from_clients_are_confined(new_server, tmp_path):
    api = new_server("--allow-location", tmp_path / "extra")
    table = api.new_table(location=f"file:{tmp_path}/extra/t/")
    assert table.file.startswith(f"file:{tmp_path}/extra/t/metadata/00000-")
    for outside in (f"{tmp_path}/outside", f"{tmp_path}/warehouse2/t"):
        refusal(api.create(table.namespace, "u", location=outside), 403, "ForbiddenException")
        table.refuses(403, {"action": "set-location", "location": outside})
        table.refuses(403, table.adding(1, None, 1, manifest_list=f"{outside}/list.avro"))
        for key in ("write.metadata.path", "write.data.path"):
            table.refuses(403, {"action": "set-properties", "updates": {key: outside}})
        properties = {"updates": {"location": outside}}
        refusal(api.send("POST", f"namespaces/{table.namespace}/properties", properties), 403)

        inside = f"{tmp_path}/extra/moved.metadata.json"
        api.catalog.storage.write(
            inside, json.dumps(table.metadata | {"location": outside}).encode()
        )
        writes_outside = f"{tmp_path}/extra/elsewhere.metadata.json"
        elsewhere = table.metadata | {"properties": {"write.data.path": outside}}
        api.catalog.storage.write(writes_outside, json.dumps(elsewhere).encode())
        for file in (f"{outside}/m.metadata.json", inside, writes_outside):
            body = {"name": "u", "metadata-location": file}
            refusal(api.send("POST", f"namespaces/{table.namespace}/register", body), 403)
    refusal(api.create(table.namespace, "u", location=f"{tmp_path}/warehouse/../outside"), 403)
    assert not (tmp_path / "outside").exists()


@pytest.mark.catalogs("icefence", "icefence-s3")
def test_purge_deletes_only_the_tables_own_files(catalog, namespace):
    client, rows = catalog.client, pa.table({"a": [1, 2]})
    lender = client.create_table(f"{namespace}.lender", rows.schema)
    lender.append(rows)
    doomed = client.create_table(f"{namespace}.doomed", rows.schema)
    folder = doomed.location()
    doomed.append(rows)
    client.register_table(f"{namespace}.twin", doomed.metadata_location)
    client.create_table(f"{namespace}.lodger", rows.schema, location=folder).append(rows)
    catalog.storage.write(f"{folder}/data/notes.txt", b"mine")
    kept = catalog.storage.files(folder)

    doomed.append(rows)
    with doomed.transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(next(iter(lender.scan().plan_files())).file)
    client.purge_table(f"{namespace}.doomed")
    assert catalog.storage.files(folder) == kept

    inner = client.create_table(
        f"{namespace}.inner", rows.schema, location=f"{lender.location()}/data"
    )
    inner.add_files([task.file.file_path for task in lender.scan().plan_files()])
    client.purge_table(f"{namespace}.inner")
    for name in ("twin", "lodger", "lender"):
        assert client.load_table(f"{namespace}.{name}").scan().to_arrow().num_rows == 2
        client.purge_table(f"{namespace}.{name}")
    assert catalog.storage.files(folder) == [f"{folder}/data/notes.txt"]
