"""ClickHouse as some sites run it: logins by certificate, and Replicated databases."""

import ssl

import pytest

from harness.tables import orders
from harness.tls import certificate
from harness.web import Reply, Server

pytestmark = pytest.mark.catalogs("icefence")


def test_a_login_by_certificate_alone(scene, host, tmp_path, cleanup):
    """No engine here serves HTTPS, so a front checks the certificate and ClickHouse's headers."""

    def log_in(request):
        names = ("X-ClickHouse-SSL-Certificate-Auth", "X-ClickHouse-User", "Authorization")
        if [request.headers[name] for name in names] != ["on", "follower", None]:
            return Reply(403, b"Code: 516. Authentication failed")
        if not unchanged:
            unchanged.append(scene.wire.forward(request))
        for name in names:
            del request.headers[name]
        return scene.wire.forward(request)

    unchanged = []
    (server, server_key), (ours, our_key) = (certificate(tmp_path, n) for n in ("db", "follower"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server, server_key)
    context.load_verify_locations(ours)
    context.verify_mode = ssl.CERT_REQUIRED
    front = cleanup.enter_context(Server(log_in, context))
    scene.create([1, 2])
    scene.job("attach")
    tls = {"ssl.cabundle": server, "ssl.client.cert": ours, "ssl.client.key": our_key}
    host.configure({"url": front.url, "user": "follower", **tls}, "clickhouse.default")
    assert "Authentication failed" in scene.refusal()
    host.configure({"auth": "certificate"}, "clickhouse.default")
    scene.once()
    assert scene.ids() == [1, 2]
    assert b"certificate" in unchanged[0].body  # the engine takes the headers for such a login

    host.configure({"password": "unused"}, "clickhouse.default")
    assert "takes no password" in scene.refusal()
    host.configure({"password": None, "url": scene.wire.url}, "clickhouse.default")
    assert "an https url" in scene.refusal()


@pytest.mark.parametrize("engine", ["Replicated", "Shared"])
def test_no_on_cluster_in_a_database_that_replicates(scene, engine):
    """No engine here has such a database, so an Atomic one is reported as one."""

    def disguise(request, serve):
        databases = f"(SELECT name, '{engine}' AS engine FROM system.databases)"
        request.body = request.body.replace(b"system.databases", databases.encode())
        request.headers.replace_header("Content-Length", str(len(request.body)))
        return serve(request)

    table = scene.create([1])
    scene.sql.query(f"CREATE DATABASE {scene.db}")
    scene.wire.on("POST", "", disguise, times=None)
    scene.host.configure({"cluster": "all"}, "clickhouse.default")
    scene.job("attach", table=None, target=None, namespace=scene.db, database=scene.db)
    scene.once()
    table.append(orders([2]))
    scene.once()
    assert scene.ids() == [1, 2]
    scene.catalog.client.drop_table(scene.name)
    scene.once()
    assert [sql.split()[0] for sql in scene.changes()] == ["CREATE", "CREATE", "DROP"]
    assert not [sql for sql in scene.changes() if "ON CLUSTER" in sql]
