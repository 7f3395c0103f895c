"""`icefence setup`: what it writes works in the engine, and it loses nothing."""

import configparser
import json
import os
import pwd
import stat
from xml.etree import ElementTree

import pytest
from pyiceberg.types import StringType

from harness import install, tables
from harness.front import OLD_CHDB
from harness.installed import engine_on, listening_engine_on
from harness.process import accepts, free_port
from harness.worker import XML_CONFIG

pytestmark = pytest.mark.sanitize

URI = "http://127.0.0.1:1"
KEYS = ("--set=s3.access-key-id=key", "--set=s3.secret-access-key=<s&cret>", "--set=plan=auto")


class Site:
    """An empty host, and a folder for ClickHouse's side."""

    def __init__(self, host):
        self.host = host
        self.engine = host.folder / "etc"
        host.config.unlink()
        host.state_dir.rmdir()

    def arguments(self, *extra):
        return (
            *("setup", "--state-dir", self.host.state_dir, "--clickhouse-dir", self.engine),
            *("--scripts-dir", self.engine / "user_scripts"),
            *("--owner", pwd.getpwuid(os.geteuid()).pw_name, *extra),
        )

    def setup(self, *extra):
        """The action taken on each file, by its name."""
        files = self.host.json(*self.arguments(*extra))["files"]
        return {os.path.basename(file["path"]): file["action"] for file in files}

    def refusal(self, *extra):
        before = self.contents()
        line = self.host.refusal(*self.arguments(*extra))
        assert self.contents() == before
        return line

    def contents(self):
        paths = self.host.folder.rglob("*")
        return {
            path: path.is_file() and (path.lstat().st_ino, path.stat().st_size) for path in paths
        }

    def section(self, name="catalog.default"):
        parser = configparser.ConfigParser(interpolation=None, delimiters="=")
        parser.read(self.host.config)
        return dict(parser[name])


@pytest.fixture
def site(new_host):
    return Site(new_host())


@pytest.mark.catalogs("icefence-s3")
def test_the_engine_reads_a_table_with_only_what_setup_wrote(site, catalog, namespace, peers):
    tables.create_orders(catalog, f"{namespace}.orders", [1, 2, 3])
    reader = peers.seaweedfs.reader
    site.host.env |= {
        "LAKE_ACCESS_KEY_ID": reader.access_key,
        "LAKE_SECRET_ACCESS_KEY": reader.secret_key,
    }
    storage = [f"--set={key}={value}" for key, value in catalog.storage.properties().items()]
    site.setup("--uri", catalog.uri, "--tables", f"{namespace}.*", "--set=plan=auto", *storage)

    collection = (site.engine / "config.d/icefence_collection.xml").read_text()
    assert catalog.storage.secret_key not in collection
    config = site.host.config
    site.host.env = {}
    clickhouse = listening_engine_on(site.host, site.engine)
    query = f"SELECT sum(total) FROM eval(iceberg_safe_attach('{namespace}.orders'))"
    assert clickhouse.value(query) == 60
    assert "should not be changed" in clickhouse.error("SET allow_insert_into_iceberg = 1")
    found = site.host.run(
        "doctor", "--config", config, "--clickhouse", clickhouse.url, f"{namespace}.orders"
    )
    assert f"the server reads {namespace}.orders" in found.stdout


@pytest.mark.catalogs("icefence-s3")
def test_a_new_installation_reads_through_the_gateway(site, catalog, namespace):
    name, port = f"{namespace}.orders", free_port()
    table = tables.create_orders(catalog, name, [1, 2, 3])
    site.host.config.write_text(f"[gateway]\nlisten = 127.0.0.1:{port}\n")
    storage = [f"--set={key}={value}" for key, value in catalog.storage.properties().items()]
    arguments = site.arguments("--uri", catalog.uri, "--tables", f"{namespace}.*", *storage)
    said = site.host.run(*arguments).stdout
    assert site.section("icefence")["plan"] == "gateway"
    assert "icefence-serve.service" in said
    assert site.section("gateway")["secret-access-key"] not in said
    assert [path.name for path in (site.engine / "config.d").iterdir()] == ["icefence_gateway.xml"]
    clickhouse = listening_engine_on(site.host, site.engine)

    def failures():
        done = site.host.run("doctor", "--json", "--clickhouse", clickhouse.url, name, status=None)
        found = (each for each in json.loads(done.stdout) if each["level"] == "failure")
        return [f"{each['check']}: {each['message']}" for each in found]

    here, there = failures()
    assert here.startswith("gateway: the gateway on")
    assert there.startswith("gateway: no gateway on")
    site.host.spawn("serve").wait_for(lambda: accepts(port), "the gateway listens")
    assert clickhouse.value(said.splitlines()[-1]) == 3
    clickhouse.query(site.host.run("ddl", "--database", "lake").stdout)
    clickhouse.query(
        f"CREATE VIEW by_url AS SELECT * FROM iceberg(icefence, url = iceberg_url('{name}'));"
        f"CREATE VIEW by_name AS SELECT * FROM lake.`{name}`"
    )
    assert failures() == []
    table.update_schema().add_column("note", StringType()).commit()
    assert failures() == ["views: default.by_name: it has drifted: it lacks note"]
    found = site.host.run("doctor", "--clickhouse", clickhouse.url, status=1).stdout
    assert "by_url is not checked: ClickHouse hides its URL" in found


@pytest.mark.parametrize(
    ("section", "tables", "sample"),
    [
        ("default", "shop.orders, crm.*", "'shop.orders'"),
        ("default", "*", "iceberg_tables('')[1]"),
        ("eu", "shop.*", "iceberg_tables('eu:shop')[1]"),
        ("default", "shop.`it's`", r"'shop.`it\'s`'"),
    ],
)
def test_the_query_to_paste_names_an_allowed_table(site, section, tables, sample):
    said = site.host.run(*site.arguments("--uri", URI, "--catalog", section, "--tables", tables))
    assert said.stdout.endswith(f"url = iceberg_url({sample}));\n")


def test_an_existing_installation_gets_a_key_once_and_keeps_its_plan(site):
    site.host.config.write_text(f"[catalog.default]\nuri = {URI}\n")
    site.setup()
    key = site.section("gateway")["secret-access-key"]
    assert "plan" not in site.section("icefence")
    site.setup("--force")
    assert site.section("gateway")["secret-access-key"] == key
    collection = site.engine / "config.d/icefence_gateway.xml"
    assert ElementTree.parse(collection).findtext(".//icefence/secret_access_key") == key
    assert stat.S_IMODE(collection.stat().st_mode) == 0o600


def test_a_dry_run_changes_nothing_and_a_second_run_keeps_everything(site):
    empty = site.contents()
    planned = site.setup("--uri", URI, *KEYS, "--dry-run")
    assert site.contents() == empty
    assert set(planned.values()) == {"create"}
    assert "icefence_write_function.xml" not in planned
    assert site.setup("--uri", URI, *KEYS) == planned
    written = site.contents()
    for again in [("--uri", URI, *KEYS), ()]:
        assert site.setup(*again) == dict.fromkeys(planned, "keep")
    assert site.contents() == written
    assert site.setup("--writes")["icefence_write_function.xml"] == "create"


def test_secrets_are_private_and_stay_text(site):
    site.setup("--uri", URI, "--credential", '"a ;b"', *KEYS)
    collection = site.engine / "config.d/icefence_collection.xml"
    assert ElementTree.parse(collection).findtext(".//lake/secret_access_key") == "<s&cret>"
    assert site.section()["credential"] == '""a ;b""'
    assert "s&cret" not in site.host.run(*site.arguments("--dry-run")).stdout
    site.host.config.chmod(0o644)
    assert site.setup()["icefence.ini"] == "protect"
    for path in (collection, site.host.config):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_another_owner_can_read_the_secrets_and_write_the_state(site):
    if os.geteuid() != 0:
        assert "only root can give files" in site.refusal("--uri", URI, "--owner", "nobody")
        return
    site.setup("--uri", URI, "--owner", "nobody")
    nobody, config = pwd.getpwnam("nobody"), site.host.config.stat()
    assert (config.st_uid, config.st_gid, stat.S_IMODE(config.st_mode)) == (0, nobody.pw_gid, 0o640)
    assert site.host.state_dir.stat().st_uid == nobody.pw_uid


def test_nothing_is_overwritten_unasked(site):
    site.setup("--uri", URI, "--credential", "a:old")
    assert site.setup("--uri", f"{URI}/")["icefence.ini"] == "keep"
    changes = ("--uri", f"{URI}/new", "--credential", "a:new", "--warehouse", "w", "--writes")
    assert "icefence.ini says something else for uri, credential, so" in site.refusal(*changes)
    planned = site.host.run(*site.arguments(*changes, "--dry-run")).stdout
    assert f"would replace  uri, credential in {site.host.config}\n" in planned
    functions = site.engine / "icefence_function.xml"
    functions.write_text(functions.read_text().replace(">16<", ">4<"))
    assert "--force" in site.refusal("--tables", "*")
    assert site.setup("--force")["icefence_function.xml"] == "replace"
    assert ">4<" not in functions.read_text()


def test_an_upgrade_renews_the_functions_and_keeps_the_readers_keys(site):
    site.host.env |= {"LAKE_ACCESS_KEY_ID": "reader", "LAKE_SECRET_ACCESS_KEY": "only-reads"}
    site.setup("--uri", URI, *KEYS, "--writes")
    site.host.env["LAKE_ACCESS_KEY_ID"] = ""
    assert "set both or neither" in site.refusal("--force")
    site.host.env["LAKE_SECRET_ACCESS_KEY"] = ""
    (site.engine / "icefence_write_function.xml").write_text("<functions/>")
    actions = site.setup("--force")
    assert actions["icefence_write_function.xml"] == "replace"
    assert actions["icefence_collection.xml"] == "keep"


def test_new_storage_keys_say_that_clickhouse_keeps_the_old(site):
    site.setup("--uri", URI, *KEYS)
    for change, is_said in [("uri=http://127.0.0.1:2", False), ("s3.secret-access-key=new", True)]:
        said = site.host.run(*site.arguments("--set", change, "--force")).stdout
        assert ("icefence_collection.xml keeps its old storage keys" in said) == is_said


def test_tables_add_up_and_go_to_the_only_catalog(site):
    site.setup("--catalog", "prod", "--uri", URI)
    site.setup("--tables", "a.*", "--tables", "b.c")
    assert site.section("catalog.prod")["sql.tables"] == "a.*, b.c"


def test_an_existing_config_keeps_its_comments_keys_and_sections(site):
    own = f"; ours\n[Catalog.Default]\nURI = '{URI}' ; main\ntoken = old\ntimeout-ms = 5\n"
    site.host.config.write_bytes(own.replace("\n", "\r\n").encode("utf-8-sig"))
    assert site.setup("--uri", URI, "--tables", "shop.*")["icefence.ini"] == "extend"
    site.setup("--catalog", "eu-west", "--uri", f"{URI}/eu", *KEYS)
    assert site.host.config.read_text().startswith(own + "sql.tables = shop.*\n")
    assert site.section("catalog.eu-west")["clickhouse.named-collection"] == "lake_eu_west"
    site.host.env["SECRET"] = "new"
    site.setup("--set", "token.env=SECRET", "--force")
    assert site.host.config.read_text().startswith(own.replace("token = old", "token.env = SECRET"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a catalog with --uri or --from"),
        (("--uri", "thrift://x"), "http"),
        (("--uri", URI, "--set", "warehose=x"), "did you mean 'warehouse'?"),
        (("--uri", URI, "--warehouse", "a\n[icefence]"), "must fit on one line"),
        (("--uri", URI, "--owner", "no such user"), "there is no user"),
        (("--uri", URI, *KEYS, "--set", "clickhouse.named-collection=a><b"), "letters, digits"),
    ],
)
def test_bad_input_changes_nothing(site, arguments, message):
    assert message in site.refusal(*arguments)


def test_the_profile_is_the_shipped_one(site):
    site.setup("--uri", URI, "--clickhouse-version", "26.11.1")
    name = "users.d/icefence_profile.xml"
    assert (site.engine / name).read_text() == (XML_CONFIG / name).read_text()


def test_an_old_engine_starts_with_its_own_profile(site):
    site.setup("--uri", URI, "--clickhouse-version", "25.8")
    old = engine_on(site.host, site.engine, python=install.python_with(OLD_CHDB))
    assert old.value("SELECT version()").startswith("25.8")
    assert "should not be changed" in old.error("SET allow_experimental_insert_into_iceberg = 1")


PYICEBERG = f"""default-catalog: prod
shared: &shared
  s3: {{endpoint: "{URI}/s3", access-key-id: key}}
  warehouse: overridden
catalog:
  test: {{uri: "{URI}/test"}}
  prod:
    warehouse: läke
    <<: *shared
    type: rest
    uri: {URI}
    token: ~
    s3.secret-access-key: "se#cret"
    py-io-impl: pyiceberg.io.pyarrow.PyArrowFileIO
    auth:
      oauth2: {{client_id: me, client_secret: "a=b", scope: all}}
"""
SPARK = f"""# spark-defaults.conf
spark.sql.catalog.spark_catalog  org.apache.iceberg.spark.SparkSessionCatalog
spark.sql.catalog.prod           org.apache.iceberg.spark.SparkCatalog
spark.sql.catalog.prod.catalog-impl=org.apache.iceberg.rest.RESTCatalog
spark.sql.catalog.prod.uri\t{URI}
spark.sql.catalog.prod.warehouse : l\\u00e4ke
spark.sql.catalog.prod.credential = me\\:\\
    a\\=b
spark.sql.catalog.prod.scope all
spark.sql.catalog.prod.s3.endpoint {URI}/s3
spark.hadoop.fs.s3a.access.key key
spark.hadoop.fs.s3a.secret.key se#cret
"""
TRINO = f"""connector.name=iceberg
iceberg.catalog.type=REST
iceberg.rest-catalog.uri={URI}
iceberg.rest-catalog.warehouse=läke
iceberg.rest-catalog.oauth2.credential=me:a=b
iceberg.rest-catalog.oauth2.scope=all
! storage
fs.native-s3.enabled=true
s3.endpoint={URI}/s3
s3.aws-access-key=key
s3.aws-secret-key=se#cret
"""


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "left_out"),
    [
        (".pyiceberg.yaml", PYICEBERG, "py-io-impl"),
        ("spark-defaults.conf", SPARK, "catalog-impl"),
        ("lake.properties", TRINO, "connector.name, fs.native-s3.enabled"),
    ],
    ids=["pyiceberg", "spark", "trino"],
)
def test_other_clients_files_give_the_same_config(site, tmp_path, name, text, left_out, windows):
    saved = text.replace("\n", "\r\n").encode("utf-8-sig") if windows else text.encode()
    (tmp_path / name).write_bytes(saved)
    notes = site.host.json(*site.arguments("--from", tmp_path / name))["notes"]
    assert f"These keys were not taken over: {left_out}" in notes
    assert site.section() == {
        "uri": URI,
        "warehouse": "läke",
        "credential": "me:a=b",
        "scope": "all",
        "s3.endpoint": f"{URI}/s3",
        "s3.access-key-id": "key",
        "s3.secret-access-key": "se#cret",
    }


def test_pyicebergs_role_is_taken_over(site, tmp_path):
    file = tmp_path / ".pyiceberg.yaml"
    file.write_text(f"catalog:\n  prod: {{uri: '{URI}', s3.role-arn: r, s3.profile-name: p}}\n")
    site.host.run(*site.arguments("--from", file))
    assert site.section() == {"uri": URI, "client.assume-role.arn": "r", "client.profile-name": "p"}


@pytest.mark.parametrize("text", [PYICEBERG, SPARK, TRINO], ids=["pyiceberg", "spark", "trino"])
def test_a_pipe_is_read_to_its_end(site, text):
    padded = "# more than a pipe holds\n" * 10_000 + text
    site.host.run(*site.arguments("--from", "/dev/stdin"), stdin=padded)
    assert site.section()["s3.secret-access-key"] == "se#cret"


def test_a_source_that_cannot_be_read_is_refused(site, tmp_path):
    assert "over the size limit" in site.refusal("--from", "/dev/zero")
    assert "Is a directory" in site.refusal("--from", tmp_path)
    assert "No such file" in site.refusal("--from", tmp_path / "missing")


def test_trino_signs_with_its_storage_keys_and_keeps_secrets_in_variables(site, tmp_path):
    extra = "iceberg.rest-catalog.security=SIGV4\ns3.region=eu-west-1\n"
    (tmp_path / "t.properties").write_text(TRINO.replace("me:a=b", "${ENV:LOGIN}") + extra)
    site.host.env["LOGIN"] = "me:hidden"
    site.setup("--from", tmp_path / "t.properties")
    expected = {"credential.env": "LOGIN", "rest.access-key-id": "key"}
    assert site.section().items() >= {**expected, "rest.signing-region": "eu-west-1"}.items()


S3A = f"spark.sql.catalog.a.uri {URI}\n" + "".join(
    f"spark.hadoop.fs.s3a.{line}\n"
    for line in ("endpoint store:9000", "access.key a", "secret.key b", "session.token c")
)
YAML = f"catalog:\n  a:\n    uri: {URI}\n    "


@pytest.mark.parametrize(
    ("name", "text", "key", "value"),
    [
        ("a.yaml", YAML + "ssl: {cabundle: false}", "ssl.verify", "false"),
        ("a.yaml", YAML + "ssl: {cabundle: True}", "ssl.cabundle", None),
        ("a.yaml", YAML + "s3.force-virtual-addressing: true", "s3.path-style-access", "false"),
        ("a.yaml", YAML + "token: >\n      abc\n", "token", "abc"),
        ("a.conf", S3A, "s3.endpoint", "https://store:9000"),
        (
            "a.conf",
            S3A + "spark.hadoop.fs.s3a.connection.ssl.enabled false",
            "s3.endpoint",
            "http://store:9000",
        ),
        ("a.conf", S3A, "s3.session-token", "c"),
        ("a.conf", S3A + "spark.sql.catalog.a.s3.access-key-id own", "s3.session-token", None),
        ("a.conf", S3A + "spark.sql.catalog.a.token ${env:PATH}", "token.env", "PATH"),
        ("a.properties", TRINO.replace("\ns3.", "\nhive.s3."), "s3.secret-access-key", "se#cret"),
    ],
    ids=range(10),
)
def test_a_key_keeps_the_meaning_that_its_client_gives_it(site, tmp_path, name, text, key, value):
    (tmp_path / name).write_text(text)
    site.setup("--from", tmp_path / name)
    assert site.section().get(key) == value


BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{{', '.join(f'k{k}: *a{n}' for k in range(9))}}}\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", PYICEBERG.replace("default-", "no-"), "--from-catalog: test, prod"),
        ("a.yaml", "catalog:\n  a: {uri: 'thrift://x'}", "not a REST catalog"),
        ("a.yaml", "catalog:\n  a: b: c", "line 2"),
        ("a.yaml", "", "no catalog"),
        ("a.yaml", "[" * 500_000, "nested"),
        ("a.yaml", "a: &a {b: *a}", "nested"),
        ("a.yaml", BOMB, "over 4096 keys"),
        ("a.conf", SPARK.replace("rest.REST", "nessie.Nessie"), "not a REST catalog"),
        ("a.conf", "a=1\nb=\\u12", "line 2"),
        ("a.txt", "{catalog: {}}", "a name that ends in .yaml"),
        ("a.properties", "connector.name=iceberg\niceberg.catalog.type=glue", "not a REST catalog"),
        ("a.conf", f'spark.sql.catalog.a.uri "{URI}"', "its uri is in quotes"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(site, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in site.refusal("--from", tmp_path / name)
