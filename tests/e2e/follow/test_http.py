"""The HTTP client against a real server. Debian's is old, but speaks the same protocol."""

import base64
import ssl
import subprocess

import pytest

from harness.front import DebianServer
from harness.web import Reply, Server, fetch

pytestmark = pytest.mark.sanitize
PASSWORD = "s3cret: +&/é"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    with DebianServer(folder, "follower", PASSWORD.replace("&", "&amp;")) as server:
        yield server


@pytest.fixture
def follower(new_host, scripted):
    scripted.publish("shop.orders", scripted.new_table().append(1))
    host = new_host(scripted.settings())
    host.configure({"user": "follower", "password": PASSWORD}, "clickhouse.default")
    job = {"type": "refresh", "table": "shop.orders", "views": "shop.revenue"}
    host.configure(job, "job.orders")

    def refusal(**keys):
        host.configure(keys, "clickhouse.default")
        return host.refusal("follow", "--once")

    host.fails_with = refusal
    return host


def test_logins_settings_and_exceptions(follower, server):
    assert "Syntax error" in follower.fails_with(url=server.url)  # it has no refreshable views
    assert "Unknown setting" in follower.fails_with(**{"setting.no_such_thing": 1})
    message = follower.fails_with(password="not-the-password", **{"setting.no_such_thing": None})
    assert "Wrong password" in message
    assert "not-the-password" not in message


def test_rows_are_read_back(follower, server):
    login = {"Authorization": "Basic " + base64.b64encode(f"follower:{PASSWORD}".encode()).decode()}
    fetch("POST", server.url, b"CREATE DATABASE shop", login).ok()
    follower.configure({"url": server.url}, "clickhouse.default")
    # It has no table comments either, so answer that query with a constant.
    rewritten = b"SELECT 'tab\\there', 'a\\\\b\\nc', 1"

    def relay(request):
        body = rewritten if b"system.tables" in request.body else request.body
        headers = {"Authorization": request.headers["Authorization"]}
        return fetch("POST", server.url + request.target, body, headers)

    with Server(relay) as front:
        job = {"type": "attach", "views": None, "target": "shop.`tab\\there`"}
        follower.configure(job, "job.orders")
        assert "exists and was not attached" in follower.fails_with(url=front.url)
        follower.configure({"target": "shop.other"}, "job.orders")
        planned = follower.run("follow", "--dry-run").stdout
        assert "CREATE TABLE `shop`.`other`" in planned
        assert "CREATE DATABASE" not in planned


def test_tls_is_verified_and_the_password_is_hidden(follower, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    with Server(lambda _: Reply(403, f"no {PASSWORD} here".encode()), tls) as secure:
        assert "certificate" in follower.fails_with(url=secure.url)
        assert secure.requests == []
        assert "HTTP 403: no ************* here" in follower.fails_with(**{"ssl.cabundle": cert})
