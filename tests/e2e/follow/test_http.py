"""The HTTP client: logins, settings, exceptions, escapes and TLS."""

import ssl
import subprocess

import pytest

from harness.listening import ListeningClickHouse
from harness.web import Reply, Server

pytestmark = pytest.mark.sanitize
PASSWORD = "s3cret: +&/é"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    password = PASSWORD.replace("&", "&amp;")
    user = f"<follower><password>{password}</password><profile>default</profile></follower>"
    users = [f"<clickhouse><users>{user}</users></clickhouse>"]
    with ListeningClickHouse(tmp_path_factory.mktemp("http"), {}, users=users) as server:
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
    assert "UNKNOWN_DATABASE" in follower.fails_with(url=server.url)
    assert "UNKNOWN_SETTING" in follower.fails_with(**{"setting.no_such_thing": 1})
    message = follower.fails_with(password="not-the-password", **{"setting.no_such_thing": None})
    assert "Authentication failed" in message
    assert "not-the-password" not in message


def test_rows_are_read_back(follower, server):
    server.query("CREATE DATABASE shop; CREATE VIEW shop.`tab\\there` AS SELECT 1")
    follower.configure(
        {"type": "attach", "views": None, "target": "shop.`tab\\there`"}, "job.orders"
    )
    assert "exists and was not attached" in follower.fails_with(url=server.url)
    follower.configure({"target": "shop.other"}, "job.orders")
    planned = follower.run("follow", "--dry-run").stdout
    assert "CREATE TABLE `shop`.`other`" in planned
    assert "CREATE DATABASE" not in planned
    assert server.rows("SHOW TABLES FROM shop") == [("tab\there",)]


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
