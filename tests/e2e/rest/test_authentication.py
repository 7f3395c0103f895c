"""Logging in to the catalog, and the storage keys that it hands out."""

import hashlib
import re
import time
from urllib.parse import parse_qsl

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness.process import wait_until
from harness.web import Reply

pytestmark = pytest.mark.sanitize
SECRET = "s3cr:t &+=%é"


class TokenService:
    """Makes a scripted catalog demand tokens, which it issues for SECRET."""

    def __init__(self, catalog, lifetime=3600):
        self.lifetime = lifetime
        self.expiry = {}
        self.refusal = 401
        catalog.on("POST", "/oauth/tokens", self.issue, times=None)
        catalog.on("GET", "", self.admit, times=None)

    def issue(self, request, _serve):
        form = dict(parse_qsl(request.body.decode()))
        wanted = {"grant_type": "client_credentials", "client_id": "id", "client_secret": SECRET}
        if not wanted.items() <= form.items():
            return Reply.of({"error": "invalid_client"}, 401)
        token = f"token-{len(self.expiry)}"
        self.expiry[token] = time.monotonic() + self.lifetime
        return Reply.of(
            {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}
        )

    def admit(self, request, serve):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        valid = time.monotonic() < self.expiry.get(token, 0)
        return serve(request) if valid else Reply.error(self.refusal, "bad token")


@pytest.fixture
def tokens(scripted, reader, table):
    reader.configure({"credential": f"id:{SECRET}"})
    return TokenService(scripted)


@pytest.mark.parametrize("source", ["inline", "file", "env"])
def test_a_bearer_token(scripted, reader, table, tmp_path, source):
    token = "t" * 8000
    (tmp_path / "token").write_text(f"{token}\r\n")
    reader.env["LAKE_TOKEN"] = token
    places = {
        "inline": {"token": token},
        "file": {"token.file": tmp_path / "token"},
        "env": {"token.env": "LAKE_TOKEN"},
    }
    reader.configure(places[source])
    reader.run("head", "shop.orders")
    assert {each.headers["Authorization"] for each in scripted.requests} == {f"Bearer {token}"}


def test_a_running_worker_follows_a_rotated_secret_file(scripted, reader, table):
    reader.configure({"token.file": "token"})
    worker = None
    for token in ("first", "the-second"):
        (reader.folder / "token").write_text(token)
        worker = worker or reader.worker("iceberg_head_or_error")
        assert worker("shop.orders")["snapshot_id"] == 1
        assert scripted.requests[-1].headers["Authorization"] == f"Bearer {token}"


def test_one_login_serves_many_calls(scripted, reader, tokens, new_proxy):
    provider = new_proxy(scripted.url)
    reader.configure({"oauth2-server-uri": f"{provider.url}/oauth/tokens", "scope": "ROLE:ALL"})
    worker = reader.worker()
    assert [worker("shop.orders")["snapshot_id"] for _ in range(3)] == [1, 1, 1]
    (login,) = provider.requests
    assert dict(parse_qsl(login.body.decode()))["scope"] == "ROLE:ALL"


def test_a_short_token_is_renewed_although_the_token_route_fails_once(scripted, reader, tokens):
    tokens.lifetime = 2
    worker = reader.worker()
    worker("shop.orders")
    failure = scripted.on("POST", "/oauth/tokens", Reply.error(503))
    scripted.rules.reverse()
    wait_until(lambda: time.monotonic() > max(tokens.expiry.values()), "the token expires")
    tokens.lifetime = 3600
    scripted.requests.clear()
    assert worker("shop.orders")["snapshot_id"] == 1
    assert failure.hits == 1
    assert [each.status for each in scripted.requests] == [503, 200, 304]


@pytest.mark.parametrize("status", [401, 419])
def test_a_revoked_token_costs_one_new_login(reader, tokens, status):
    worker = reader.worker()
    worker("shop.orders")
    tokens.expiry["token-0"], tokens.refusal = 0, status
    assert worker("shop.orders")["snapshot_id"] == 1
    assert list(tokens.expiry) == ["token-0", "token-1"]


def test_a_catalog_that_refuses_every_token_is_not_asked_for_ever(scripted, reader, tokens):
    scripted.rules[1].action = lambda *_: Reply.error(401, "bad token")
    assert "401" in reader.refusal("head", "shop.orders")
    assert len(tokens.expiry) <= 2


def test_a_wrong_secret_fails_at_once_and_is_not_shown(scripted, reader, tokens):
    reader.configure({"credential": "id:wrong-sesame"})
    message = reader.refusal("head", "shop.orders")
    assert "invalid_client" in message
    assert "sesame" not in message
    assert len(scripted.requests) == 1


@pytest.mark.parametrize("key", ["token", "credential"])
def test_a_secret_that_the_catalog_echoes_is_not_shown(scripted, reader, table, key):
    reader.configure({key: "open-sesame-1234"})
    scripted.on(".*", "", Reply.error(400, "cannot use open-sesame-1234 here"), times=None)
    assert "sesame" not in reader.refusal("head", "shop.orders")


def test_sigv4_signatures_are_botocores(scripted, reader):
    scripted.prefix = scripted.config["overrides"]["prefix"] = "arn%3Aaws%3As3tables%2Flake"
    scripted.publish(("shop", "eu", "a b+c"), scripted.new_table().append(1))
    keys = {"access-key-id": "AKID", "secret-access-key": "sesame", "session-token": "session"}
    signing = {"auth.type": "sigv4", "signing-region": "eu-west-1", "signing-name": "glue"}
    reader.configure({f"rest.{key}": value for key, value in (keys | signing).items()})
    reader.configure({"warehouse": "1:a/b c"})
    reader.run("head", "shop.eu.`a b+c`")

    signer = SigV4Auth(Credentials(*keys.values()), "glue", "eu-west-1")
    assert len(scripted.requests) == 2
    for sent in scripted.requests:
        fields = dict(re.findall(r"(\w+)=([^, ]+)", sent.headers["Authorization"]))
        headers = {name: sent.headers[name] for name in fields["SignedHeaders"].split(";")}
        assert headers["x-amz-security-token"] == "session"
        assert headers["x-amz-content-sha256"] == hashlib.sha256(b"").hexdigest()
        request = AWSRequest(sent.method, scripted.url + sent.target, headers)
        request.context["timestamp"] = headers["x-amz-date"]
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert fields["Signature"] == signer.signature(text, request)
        assert fields["Credential"] == signer.scope(request)


def vend(state, form, keys, expires_ms=None):
    config = {"s3.access-key-id": keys.access_key, "s3.secret-access-key": keys.secret_key}
    if expires_ms:
        config["s3.session-token-expires-at-ms"] = str(expires_ms)
    if form == "config":
        return {**state, "config": config}
    wrong = {"s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"}
    folder = state["metadata"]["location"]
    grants = [("s3://data", wrong), (folder, config), (f"{folder}-other", wrong)]
    return {**state, form: [{"prefix": prefix, "config": each} for prefix, each in grants]}


@pytest.fixture
def keyless(reader, s3_table):
    reader.configure({"s3.access-key-id": None, "s3.secret-access-key": None})
    return reader


@pytest.mark.parametrize("form", ["config", "storage-credentials"])
def test_vended_keys_serve_our_checks_and_are_never_shown(scripted, keyless, s3_table, s3, form):
    assert "403" in keyless.refusal("head", "shop.orders")
    scripted.publish("shop.orders", vend(s3_table.append(2), form, s3))
    shown = keyless.run("head", "shop.orders").stdout + keyless.run("attach", "shop.orders").stdout
    stored = [path.read_bytes() for path in keyless.state_dir.rglob("*") if path.is_file()]
    assert "vended-credentials" in scripted.requests[-1].headers["X-Iceberg-Access-Delegation"]
    for key in (s3.access_key, s3.secret_key):
        assert key not in shown
        assert not any(key.encode() in content for content in stored)


@pytest.mark.parametrize("announced", [True, False])
def test_vended_keys_that_expire_between_calls_are_renewed(
    scripted, keyless, s3_table, store, peers, announced
):
    old, new = peers.seaweedfs.storage, peers.seaweedfs.reader
    s3_table.set_ref("v1", 1, "tag")
    state = s3_table.append(2)
    expiry = int(time.time() * 1000) + 500
    scripted.publish("shop.orders", vend(state, "config", old, expiry if announced else None))
    worker = keyless.worker()
    assert worker("shop.orders")["snapshot_id"] == 2

    def refuse_the_old_keys(request, serve):
        expired = old.access_key in request.headers["Authorization"]
        return (
            Reply(400, b"<Error><Code>ExpiredToken</Code></Error>") if expired else serve(request)
        )

    # The table is unchanged, so a conditional request would bring no new keys.
    wait_until(lambda: time.time() * 1000 > expiry, "the keys expire")
    store.on(".*", "", refuse_the_old_keys, times=None)
    scripted.publish("shop.orders", vend(state, "config", new))
    assert worker("shop.orders@v1")["snapshot_id"] == 1
    assert new.access_key in store.requests[-1].headers["Authorization"]
