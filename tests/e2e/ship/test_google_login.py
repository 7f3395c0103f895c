"""rest.auth.type = google, against a scripted token route. OpenSSL's program checks signatures."""

import base64
import json
import subprocess
import time
from urllib.parse import parse_qsl

import pytest

from harness.web import Reply

pytestmark = pytest.mark.sanitize


@pytest.fixture
def host_with(scripted, new_host, tmp_path):
    def make(**credentials):
        file = tmp_path / "google.json"
        file.write_text(json.dumps({**credentials, "token_uri": f"{scripted.url}/token"}))
        scripted.publish("shop.orders", scripted.new_table().append(7))
        scripted.on("POST", "/token", Reply.of({"access_token": "granted", "expires_in": 3599}))
        google = {"rest.auth.type": "google", "gcp.auth.credentials-path": file}
        return new_host(scripted.settings() | google)

    return make


def login_form(scripted):
    login, *others = scripted.requests
    assert {request.headers["Authorization"] for request in others} == {"Bearer granted"}
    return dict(parse_qsl(login.body.decode()))


def test_a_service_account_signs_an_assertion(host_with, scripted, tmp_path):
    key = tmp_path / "key.pem"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    account = {"client_email": "reader@example.test", "private_key": key.read_text()}
    host_with(type="service_account", **account).run("head", "shop.orders")

    form = login_form(scripted)
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    header, claims, signature = (
        base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split(".")
    )
    signed = form["assertion"].rpartition(".")[0].encode()
    assert signature == subprocess.check_output(["openssl", "sha256", "-sign", key], input=signed)
    assert json.loads(header)["alg"] == "RS256"
    assert json.loads(claims) == {
        "iss": "reader@example.test",
        "scope": "https://www.googleapis.com/auth/cloud-platform",
        "aud": f"{scripted.url}/token",
        "iat": pytest.approx(time.time(), abs=300),
        "exp": json.loads(claims)["iat"] + 3600,
    }


def test_a_user_sends_a_refresh_token(host_with, scripted):
    user = {"client_id": "id", "client_secret": "s", "refresh_token": "1//r"}
    host_with(type="authorized_user", **user).run("head", "shop.orders")
    assert login_form(scripted) == {"grant_type": "refresh_token", **user}


@pytest.mark.parametrize(
    ("credentials", "cause"),
    [
        ({"type": "gdch_service_account"}, "not service_account, authorized_user or"),
        ({"type": "external_account", "credential_source": {"executable": {}}}, "not supported"),
        ({"type": "service_account", "client_email": "a"}, "private_key"),
        ({"type": "service_account", "client_email": "a", "private_key": "x"}, "RSA key"),
    ],
)
def test_unusable_credentials_are_named(host_with, scripted, credentials, cause):
    message = host_with(**credentials).refusal("head", "shop.orders")
    assert "google.json" in message
    assert cause in message
    assert not scripted.requests
