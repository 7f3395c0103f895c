"""--verbose and trace-file: what they show, and that no secret is among it."""

import base64
import json
import re

import pytest

from harness.web import Reply

pytestmark = pytest.mark.sanitize
LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z \[\d+\] \w+: .+")
LOGINS = {
    "token": {"token": "sesame-token"},
    "header": {"header.x-api-key": "sesame-header"},
    "oauth2": {"credential": "id:sesame-secret", "oauth2-server-uri": "URL/token?key=sesame-url"},
    "google": {"rest.auth.type": "google", "gcp.auth.credentials-path": "google.json"},
    "basic": {
        "rest.auth.type": "basic",
        "rest.auth.basic.username": "sesame-user",
        "rest.auth.basic.password": "sesame-password",
    },
    "sigv4": {
        "rest.auth.type": "sigv4",
        "rest.access-key-id": "sesame-id",
        "rest.secret-access-key": "sesame-key",
        "rest.session-token": "sesame-session",
    },
}


def both_traces(reader):
    """What a command and then a worker trace of one lookup."""
    shown = reader.run("head", "shop.orders", "--verbose", status=None).stderr
    reader.configure({"trace-file": "trace.log"}, "icefence")
    reader.worker("iceberg_head_or_error")("shop.orders")
    return shown, (reader.folder / "trace.log").read_text()


def test_verbose_shows_each_request_and_retry_and_changes_no_output(scripted, reader, table):
    quiet = reader.run("head", "shop.orders")
    assert quiet.stderr == ""
    scripted.requests.clear()
    scripted.on("GET", "/tables/", Reply.error(503))
    traced = reader.run("--verbose", "head", "shop.orders")
    assert traced.stdout == quiet.stdout
    assert all(LINE.fullmatch(line) for line in traced.stderr.splitlines())
    requests = re.findall(r"http: (\w+) ([^? ]+)\S*: (\d+) in [\d.]+ ms", traced.stderr)
    assert requests == [(r.method, scripted.url + r.path, str(r.status)) for r in scripted.requests]
    assert traced.stderr.count("retry: try 2 of") == 1


def test_a_running_worker_starts_and_stops_tracing(reader, table):
    file = reader.folder / "trace.log"
    worker = reader.worker()
    worker("shop.orders")
    reader.configure({"trace-file": file}, "icefence")
    worker("shop.orders")
    trace = file.read_text()
    assert "/tables/orders" in trace
    reader.configure({"trace-file": None}, "icefence")
    worker("shop.orders")
    assert file.read_text() == trace


@pytest.mark.parametrize("login", LOGINS)
def test_no_login_shows_in_the_trace(scripted, reader, table, login):
    user = {"type": "authorized_user", "client_id": "id", "client_secret": "sesame-client"}
    user |= {"refresh_token": "sesame-refresh", "token_uri": f"{scripted.url}/token"}
    (reader.folder / "google.json").write_text(json.dumps(user))
    reader.configure({k: v.replace("URL", scripted.url) for k, v in LOGINS[login].items()})
    scripted.on("POST", "/token", Reply.of({"access_token": "sesame-granted"}), times=None)
    moved = Reply(307, headers={"Location": f"{scripted.url}/moved?signature=sesame-redirect"})
    scripted.on("GET", "/tables/", moved, times=None)
    scripted.on("GET", "/moved", Reply.error(401), times=None)
    for trace in both_traces(reader):
        assert "/moved?signature=*: 401" in trace
        assert "sesame" not in trace
        assert base64.b64encode(b"sesame-user:").decode() not in trace
        assert "Signature=" not in trace


@pytest.mark.parametrize("source", ["configured", "vended", "vended for gs"])
def test_no_storage_key_shows_in_the_trace(scripted, reader, s3_table, store, source):
    keys = {
        f"s3.{k}": f"sesame-{k}" for k in ("access-key-id", "secret-access-key", "session-token")
    }
    state = s3_table.append(2)
    reader.configure(keys if source == "configured" else dict.fromkeys(keys))
    if source == "vended for gs":
        endpoint = store.url.replace("//", "//user:sesame-url@")
        keys = {"gcs.oauth2.token": "sesame-token", "gcs.service.host": endpoint}
        state = json.loads(json.dumps(state).replace("s3://", "gs://"))
        reader.configure({"allowed-locations": "gs://data"})
    scripted.publish("shop.orders", {**state, "config": keys})
    store.on(".*", "", lambda request, _: Reply(403, str(request.headers).encode()), times=None)
    for trace in both_traces(reader):
        assert re.search(rf"http: \w+ {store.url}/data/\S+: 403", trace)
        assert "sesame" not in trace
    assert all("sesame" in request.headers["Authorization"] for request in store.requests)
