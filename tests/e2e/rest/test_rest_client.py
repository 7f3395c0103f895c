"""The REST client against catalogs as they are: config, names, retries, redirects and TLS."""

import gzip
import json
import ssl

import pytest

from harness import faults, tables
from harness.scripted import ScriptedCatalog
from harness.tls import certificate
from harness.web import Reply

pytestmark = pytest.mark.sanitize


def head_id(reader, reference="shop.orders"):
    return reader.json("head", reference)["snapshot_id"]


@pytest.mark.parametrize(
    ("default", "ours", "override", "expected"),
    [
        ("d", None, None, "d"),
        ("d", "c", None, "c"),
        ("d", "c", "o/p", "o/p"),
        ("d", None, "o", "o"),
    ],
)
def test_overrides_beat_our_settings_which_beat_defaults(
    scripted, reader, table, default, ours, override, expected
):
    scripted.config["defaults"]["prefix"] = default
    scripted.config["overrides"] = {"prefix": override} if override else {}
    scripted.prefix = expected
    reader.configure({"prefix": ours, "warehouse": "s3://a b&c"})
    assert head_id(reader) == 1
    assert scripted.requests[0].query == {"warehouse": "s3://a b&c"}


@pytest.mark.parametrize("separator", [None, "%7C"])
def test_two_levels_differ_from_one_level_with_a_dot(scripted, reader, separator):
    if separator:
        scripted.separator = scripted.config["overrides"]["namespace-separator"] = separator
    scripted.publish(("shop", "eu", "orders"), scripted.new_table().append(1))
    scripted.publish(("shop.eu", "orders"), scripted.new_table().append(2))
    for _ in range(2):
        assert (head_id(reader, "shop.eu.orders"), head_id(reader, "`shop.eu`.orders")) == (1, 2)


@pytest.mark.catalogs("java")
def test_a_nested_namespace_and_an_odd_name_in_a_real_catalog(catalog, host, namespace):
    catalog.client.create_namespace((namespace, "eu"))
    table = tables.create_orders(catalog, (namespace, "eu", "a b+c é"), [1])
    assert head_id(host, f"{namespace}.eu.`a b+c é`") == tables.head_id(table)


@pytest.mark.parametrize(
    "name",
    ["a\tb", "a\nb", "it's", 'a"b', "a\\b", "a`b", "größe 表", "a/..b?c#d", "%2F+", "a@b:c"],
)
def test_any_name_makes_the_round_trip(scripted, reader, name):
    table = scripted.new_table()
    table.add_snapshot(1)
    table.set_ref(name, 1, "tag")
    scripted.publish((name, name), table.save())
    quoted = "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
    reference = f"{quoted}.{quoted}@{quoted}"
    assert reader.worker()(reference)["ref"] == reader.json("head", reference)["ref"] == name


@pytest.mark.parametrize(
    "reference",
    [
        "shop.`..`",
        "shop.`../../hr/tables/pay`",
        "shop.`a/../hr`.pay",
        r"shop.`..\\x`",
        "shop.`..;/x`",
    ],
)
def test_a_name_cannot_step_out_of_its_namespace(scripted, reader, reference):
    """Proxies and routers that decode %2F would answer for a table outside sql.tables."""
    reader.configure({"sql.tables": "shop.*"})
    assert "cannot be sent" in reader.worker("iceberg_head_or_error")(reference)["error"]
    assert not scripted.seen("GET", "/namespaces")


def test_only_a_snapshot_id_needs_the_whole_history(scripted, reader, table):
    scripted.publish("shop.orders", table.append(2))
    worker = reader.worker()
    assert worker("shop.orders")["snapshot_id"] == 2
    assert [each.query for each in scripted.seen("GET", "/tables/")] == [{"snapshots": "refs"}]
    assert worker("shop.orders@1")["snapshot_id"] == 1


def test_extra_headers_from_our_config_and_the_catalogs(scripted, reader, table):
    scripted.config["overrides"]["header.X-Shard"] = "7"
    reader.configure({"header.X-Tenant": "blue; green"})
    head_id(reader)
    config, load = scripted.requests
    assert config.headers["X-Tenant"] == load.headers["X-Tenant"] == "blue; green"
    assert load.headers["X-Shard"] == "7"


def test_a_header_from_the_catalog_cannot_smuggle_another(scripted, reader, table):
    scripted.config["overrides"]["header.X-Shard"] = "7\r\nX-Smuggled: 1"
    assert "header" in reader.refusal("head", "shop.orders")
    assert not any("X-Smuggled" in request.headers for request in scripted.requests)


def test_a_compressed_reply(scripted, reader, table):
    body = gzip.compress(json.dumps(scripted.tables["shop", "orders"]).encode())
    scripted.on("GET", "/tables/", Reply(200, body, {"Content-Encoding": "gzip"}))
    assert head_id(reader) == 1


def test_a_304_that_we_did_not_ask_for_is_refused(scripted, reader, table):
    scripted.on("GET", "/tables/", Reply(304), times=None)
    assert "304" in reader.refusal("head", "shop.orders")


def test_several_catalogs_keep_their_tables_and_marks_apart(
    scripted, reader, table, tmp_path, cleanup
):
    other = cleanup.enter_context(ScriptedCatalog(tmp_path / "other"))
    other.publish("shop.orders", other.new_table().append(2))
    reader.configure(other.settings(), "catalog.archive")
    references = ["shop.orders", "archive:shop.orders", "default:shop.orders"] * 2
    worker = reader.worker()
    assert [worker(each)["snapshot_id"] for each in references] == [1, 2, 1] * 2
    assert "archive" in reader.refusal("head", "nowhere:shop.orders"), "lists the known ones"


@pytest.mark.parametrize("route", ["/config", "/tables/"])
@pytest.mark.parametrize(
    "fault", [faults.reset, faults.drop, *(Reply.error(code) for code in (429, 500, 502, 503, 504))]
)
def test_a_passing_fault_is_retried_without_a_word(scripted, reader, table, route, fault):
    rule = scripted.on("GET", route, fault, times=2)
    worker = reader.worker()
    assert worker("shop.orders")["snapshot_id"] == 1
    worker.close()
    assert (rule.hits, worker.output(), worker.process.returncode) == (2, "", 0)


def redirect_to(url):
    return lambda request, _: Reply(307, headers={"Location": url + request.target})


def test_a_redirect_on_the_same_host_is_followed(scripted, reader, table):
    reader.configure({"token": "sesame"})
    scripted.on("GET", "/tables/", redirect_to(scripted.url))
    assert head_id(reader) == 1
    assert scripted.requests[-1].headers["Authorization"] == "Bearer sesame"


def test_a_redirect_loop_ends(scripted, reader, table):
    scripted.on("GET", "/tables/", redirect_to(scripted.url), times=None)
    assert "redirect" in reader.refusal("head", "shop.orders")


@pytest.mark.parametrize("how", ["redirect", "uri", "oauth2-server-uri"])
def test_no_reply_sends_our_credentials_elsewhere(scripted, reader, table, new_proxy, how):
    elsewhere = new_proxy(scripted.url)
    token = Reply.of({"access_token": "sesame-token", "token_type": "bearer"})
    scripted.on("POST", "/oauth/tokens", token, times=None)
    reader.configure({"credential": "id:sesame-secret", "header.X-Api-Key": "sesame-key"})
    if how == "redirect":
        scripted.on("GET", "/tables/", redirect_to(elsewhere.url))
    else:
        scripted.config["overrides"][how] = elsewhere.url
        scripted.on("GET", "/tables/", Reply.error(401))
    reader.run("head", "shop.orders", status=None)
    assert scripted.seen("GET", "/v1/config")
    assert not any("sesame" in f"{each.headers}{each.body}" for each in elsewhere.requests)


def test_a_trusted_host_gets_the_credentials(scripted, reader, table, new_proxy):
    elsewhere = new_proxy(scripted.url)
    reader.configure({"token": "sesame", "trusted-hosts": f"other.invalid, {elsewhere.url}"})
    scripted.config["overrides"]["uri"] = elsewhere.url
    assert head_id(reader) == 1
    assert elsewhere.requests[-1].headers["Authorization"] == "Bearer sesame"


@pytest.mark.parametrize(
    ("address", "trusted", "accepted"),
    [("127.0.0.1", True, True), ("127.0.0.1", False, False), ("127.0.0.2", True, False)],
)
def test_tls_is_verified(new_host, tmp_path, cleanup, address, trusted, accepted):
    authority, key = certificate(tmp_path, "catalog", address)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(authority, key)
    catalog = cleanup.enter_context(ScriptedCatalog(tmp_path / "warehouse", context))
    catalog.publish("shop.orders", catalog.new_table().append(1))
    reader = new_host({**catalog.settings(), "ssl.cabundle": authority if trusted else None})
    if accepted:
        assert head_id(reader) == 1
    else:
        assert "certificate" in reader.refusal("head", "shop.orders")
        assert catalog.requests == []
