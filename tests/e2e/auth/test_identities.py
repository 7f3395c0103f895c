"""Each source of credentials opens a store, or a catalog, with no key in any config file."""

import os
import subprocess
from urllib.parse import parse_qsl

import pytest

from harness import faults, install, tables
from harness.clouds import PROOF, ROLE
from harness.gateway import Gateway
from harness.web import Reply

slow = pytest.mark.slow
ORIGINS = {
    "ec2": "the EC2 metadata service",
    "container": "AWS_CONTAINER_CREDENTIALS_*",
    "web-identity": "AWS_WEB_IDENTITY_TOKEN_FILE",
    "gce": "Google's metadata server",
    "federation": "the Google credentials",
    "azure-secret": "AZURE_CLIENT_SECRET",
    "azure-workload": "AZURE_FEDERATED_TOKEN_FILE",
    "azure-vm": "Azure's managed identity",
    "azure-app": "Azure's managed identity",
}


def origins(host, *table):
    """What `doctor` says of credentials."""
    said = host.run("doctor", *table, status=None).stdout
    return "\n".join(line for line in said.splitlines() if " come from " in line)


def assert_no_secret(cloud, text):
    hidden = [PROOF, *(each.secret for each in cloud.issued), *(e.token for e in cloud.issued)]
    assert [secret for secret in hidden if secret and secret in text] == []


@pytest.mark.parametrize(
    "source",
    [each if each in ("ec2", "gce") else pytest.param(each, marks=slow) for each in ORIGINS],
)
def test_the_quickstart(request, cloud, new_site, source):
    if source == "web-identity":
        cloud.sts = request.getfixturevalue("moto")
    catalog, host = new_site(cloud.environment(source))
    gateway = Gateway(host)
    clickhouse = host.clickhouse(config=gateway.collection, profile=False)
    table = tables.create_orders(catalog, "shop.orders", [1, 2, 3], [4, 5, 6])
    tables.plant_uncommitted(catalog, table, [666])

    rows = "iceberg(icefence, url = iceberg_url('shop.orders'))"
    assert clickhouse.value(f"SELECT groupArraySorted(100)(id) FROM {rows}") == [1, 2, 3, 4, 5, 6]
    assert clickhouse.value("SELECT iceberg_head('shop.orders').snapshot_id") == tables.head_id(
        table
    )
    assert ORIGINS[source] in origins(host, "shop.orders")
    traced = host.run("doctor", "shop.orders", "--verbose", status=None)
    assert "got credentials" in traced.stderr
    assert_no_secret(cloud, traced.stdout + traced.stderr + host.config.read_text())


@pytest.mark.sanitize
@pytest.mark.parametrize("source", [name for name in ORIGINS if name != "web-identity"])
def test_a_catalog_login(cloud, scripted, reader, table, source):
    kind = {"ec2": "sigv4", "container": "sigv4", "gce": "google", "federation": "google"}
    reader.configure({"rest.auth.type": kind.get(source, "entra"), "rest.signing-name": "glue"})
    reader.env |= cloud.environment(source)
    scripted.on("GET", "/namespaces$", Reply.of({"namespaces": []}), times=None)
    scripted.on(".*", "", lambda asked, serve: cloud.judge(asked, "glue") or serve(asked), None)
    worker = reader.worker()
    assert worker("shop.orders")["snapshot_id"] == 1
    logins = len(cloud.requests)
    assert worker("shop.orders")["snapshot_id"] == 1
    assert len(cloud.requests) == logins
    assert ORIGINS[source] in origins(reader)


def test_a_catalog_that_calls_keys_expired_gets_new_ones(cloud, scripted, reader, table):
    reader.configure({"rest.auth.type": "sigv4"})
    reader.env |= cloud.environment("container")
    expired = Reply.of({"message": "expired"}, 403, {"x-amzn-ErrorType": "ExpiredTokenException"})
    scripted.on("GET", "/tables/", expired)
    reader.run("head", "shop.orders")
    assert cloud.issued[1].key in scripted.requests[-1].headers["Authorization"]


def test_federation_from_a_url_without_a_service_account(cloud, scripted, reader, table):
    reader.configure({"rest.auth.type": "google"})
    reader.env |= cloud.environment("federation")
    place = {
        "url": f"{cloud.url}/v1/subject",
        "headers": {"Metadata": "True"},
        "format": {"type": "json", "subject_token_field_name": "value"},
    }
    cloud.write_federation(credential_source=place, service_account_impersonation_url=None)
    reader.run("head", "shop.orders")
    (issued,) = cloud.issued
    assert scripted.requests[-1].headers["Authorization"] == f"Bearer {issued.token}"


def write_profiles(host, config="", credentials="", encoding="utf-8"):
    """Puts the two files in a home folder, where the SDKs look for them."""
    (host.folder / ".aws").mkdir(exist_ok=True)
    (host.folder / ".aws/config").write_bytes(config.encode(encoding))
    (host.folder / ".aws/credentials").write_bytes(credentials.encode(encoding))
    host.env |= {"HOME": str(host.folder), "AWS_CONFIG_FILE": "", "AWS_SHARED_CREDENTIALS_FILE": ""}


def key_lines(keys):
    return f"aws_access_key_id = {keys.key}\naws_secret_access_key = {keys.secret}\n"


@pytest.mark.sanitize
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_as_people_save_it(cloud, keyless, encoding):
    keys = cloud.issue(session=False)
    config = "[profile  lake ] ; ours\r\ns3 =\r\n  addressing_style = path\r\n"
    config += f"AWS_Access_Key_ID={keys.key}  \r\naws_secret_access_key = overridden\r\n"
    credentials = (
        f"[default]\r\naws_access_key_id = x\r\n [lake]\r\naws_secret_access_key = {keys.secret}"
    )
    write_profiles(keyless, config, credentials, encoding)
    keyless.env["AWS_PROFILE"] = "lake"
    assert "the AWS profile 'lake'" in origins(keyless, "shop.orders")


def test_the_order_is_that_of_the_sdks(cloud, keyless):
    def expect(origin):
        assert origin in origins(keyless, "shop.orders")

    keys = cloud.issue(session=False)
    for source in ("ec2", "container"):
        keyless.env |= cloud.environment(source)
        expect(ORIGINS[source])
    write_profiles(keyless, credentials=f"[default]\n{key_lines(keys)}[own]\n{key_lines(keys)}")
    expect("the AWS profile 'default'")
    keyless.env |= {"AWS_ACCESS_KEY_ID": keys.key, "AWS_SECRET_ACCESS_KEY": keys.secret}
    expect("AWS_ACCESS_KEY_ID")
    keyless.configure({"client.profile-name": "own"})
    expect("the AWS profile 'own'")
    keyless.configure({"s3.access-key-id": keys.key, "s3.secret-access-key": keys.secret})
    expect("the config")


@pytest.mark.parametrize(
    "assumed_by",
    [
        "source_profile = base",
        "source_profile = middle",
        "source_profile = default\n{keys}",
        "credential_source = Ec2InstanceMetadata",
        "web_identity_token_file = {token}",
    ],
)
def test_a_profile_assumes_a_role(cloud, keyless, guarded, assumed_by):
    keys = key_lines(cloud.issue(session=False))
    own = assumed_by.format(keys=keys, token=cloud.token_file)
    middle = f"[profile middle]\nrole_arn = {ROLE}-middle\nsource_profile = base\n"
    write_profiles(keyless, f"{middle}[default]\nrole_arn = {ROLE}\n{own}", f"[base]\n{keys}")
    keyless.env |= cloud.environment("sts") | cloud.environment("ec2")
    keyless.run("head", "shop.orders")
    assert dict(parse_qsl(cloud.requests[-1].body.decode()))["RoleArn"] == ROLE
    assert cloud.issued[-1].key in guarded.requests[-1].headers["Authorization"]


@pytest.mark.sanitize
@pytest.mark.parametrize("sts", ["mock", pytest.param("moto", marks=slow)])
def test_the_config_assumes_a_role(request, cloud, keyless, guarded, scripted, sts):
    if sts == "moto":
        cloud.sts = request.getfixturevalue("moto")
    role = {"arn": ROLE, "external-id": "a b&c", "session-name": "etl", "timeout-sec": 900}
    keyless.configure({f"client.assume-role.{key}": value for key, value in role.items()})
    keyless.env |= cloud.environment("sts") | cloud.environment("container")
    keyless.run("head", "shop.orders")
    form = dict(parse_qsl(cloud.requests[-1].body.decode()))
    names = ["RoleArn", "ExternalId", "RoleSessionName", "DurationSeconds"]
    assert [form[name] for name in names] == [str(value) for value in role.values()]
    assert all(cloud.issued[-1].key in sent.headers["Authorization"] for sent in guarded.requests)
    assert "X-Iceberg-Access-Delegation" not in scripted.requests[-1].headers
    assert f"the role {ROLE}, by way of AWS_CONTAINER" in origins(keyless, "shop.orders")


def test_a_public_bucket_asks_no_metadata_service(cloud, keyless, guarded):
    guarded.on(".*", "", lambda request, _serve: guarded.forward(request), times=None)
    write_profiles(keyless, "not a profile")
    keyless.env |= cloud.environment("ec2")
    assert "read without any" in keyless.run("doctor", "shop.orders", status=None).stdout
    assert not cloud.requests


PROFILE_FAULTS = {
    "[default]\nsesame\n": "config, line 2: expected 'key = value'",
    "[default]\naws_secret_access_key = sesame\n": "half of a key pair",
    "[default]\ncredential_process = /bin/sesame\n": "credential_process, which is not supported",
    "[default]\nrole_arn = r\n": "just one of source_profile",
    "[default]\nrole_arn = r\nsource_profile = gone\n": "no profile 'gone'",
    "[default]\nrole_arn = r\nsource_profile = default\n": "look for a loop",
    "[default]\nrole_arn = r\ncredential_source = Environment\n": "no credentials were found",
}


@pytest.mark.sanitize
def test_a_bad_profile_is_one_line_and_no_other_identity_steps_in(cloud, keyless):
    keyless.env |= cloud.environment("ec2")
    for config, cause in PROFILE_FAULTS.items():
        write_profiles(keyless, config)
        message = keyless.refusal("head", "shop.orders")
        assert cause in message
        assert "sesame" not in message
    assert not cloud.requests


@pytest.mark.parametrize("length", [8, 9])
def test_chained_profiles(cloud, keyless, length):
    links = (f"[p{n}]\nrole_arn = {ROLE}\nsource_profile = p{n + 1}\n" for n in range(1, length))
    last = f"[p{length}]\n{key_lines(cloud.issue(session=False))}"
    write_profiles(keyless, credentials="".join(links) + last)
    keyless.env |= cloud.environment("sts") | {"AWS_PROFILE": "p1"}
    done = keyless.run("head", "shop.orders", status=int(length > 8))
    assert ("more than 8 profiles" in done.stderr) == (length > 8)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("source", "kind", "cause"),
    [
        ("web-identity", "sigv4", "cloud/token has expired"),
        ("container", "sigv4", "HTTP 401"),
        ("federation", "google", "invalid_grant"),
        ("azure-workload", "entra", "invalid_client"),
    ],
)
def test_a_bad_token_file_is_one_line(cloud, reader, source, kind, cause):
    reader.configure({"rest.auth.type": kind})
    reader.env |= cloud.environment(source)
    cloud.token_file.write_text("stale-sesame")
    message = reader.refusal("head", "shop.orders")
    assert cause in message
    assert "sesame" not in message
    cloud.token_file.write_text("\n")
    assert "cloud/token is empty" in reader.refusal("head", "shop.orders")
    cloud.token_file.unlink()
    assert "cloud/token" in reader.refusal("head", "shop.orders")


def test_a_silent_metadata_service_ends_in_a_list_of_where_we_looked(cloud, keyless):
    cloud.on(".*", "", faults.silence, times=None)
    keyless.env |= cloud.environment("ec2")
    assert (
        "HTTP 403, and no credentials were found in the config, AWS_ACCESS_KEY_ID, "
        "AWS_WEB_IDENTITY_TOKEN_FILE, the AWS profile ('default' has no keys), "
        "AWS_CONTAINER_CREDENTIALS_*, the EC2 metadata service (no answer)"
    ) in keyless.refusal("head", "shop.orders")


@slow
@pytest.mark.parametrize("source", ["azure-vm"])
@pytest.mark.parametrize("refusal", [None, Reply(409)])  # the latter if nothing may be public
def test_azure_without_an_identity_says_where_we_looked(cloud, guarded, new_site, source, refusal):
    catalog, host = new_site(cloud.environment(source))
    tables.create_orders(catalog, "shop.orders", [1])
    cloud.on(".*", "", faults.silence, times=None)
    if refusal:
        guarded.on(".*", "", refusal, times=None)
    assert (
        "no credentials were found in the config, AZURE_STORAGE_KEY, AZURE_CLIENT_SECRET, "
        "AZURE_FEDERATED_TOKEN_FILE, Azure's managed identity (no answer)"
    ) in host.refusal("head", "shop.orders")


SDK_LOGINS = """
import sys

def stay_on_loopback(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        assert "127.0.0.1" in str(arguments[1 if event == "socket.connect" else 0]), arguments

sys.addaudithook(stay_on_loopback)
source = sys.argv[1]
if source in ("ec2", "container"):
    import botocore.session
    print(botocore.session.Session().get_credentials().token)
elif source.startswith("azure"):
    from azure.identity import ManagedIdentityCredential
    print(ManagedIdentityCredential().get_token("https://storage.azure.com/.default").token)
else:
    import os, google.auth.compute_engine, google.auth.identity_pool
    from google.auth.transport.requests import Request
    path = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    login = google.auth.compute_engine.Credentials()
    if path:
        login = google.auth.identity_pool.Credentials.from_file(path, scopes=["storage"])
    login.refresh(Request())
    print(login.token)
"""


@slow
@pytest.mark.parametrize(
    "source", ["ec2", "container", "gce", "federation", "azure-vm", "azure-app"]
)
def test_the_clouds_own_sdks_accept_the_mocks(cloud, source):
    python = install.python_with(
        "botocore==1.45.8", "google-auth==2.63.7", "azure-identity==1.27.1"
    )
    cloud.token_file.write_text(PROOF)
    env = os.environ | cloud.environment(source)
    cloud.write_federation(service_account_impersonation_url=None)  # the SDK takes only Google's
    token = subprocess.check_output([python, "-c", SDK_LOGINS, source], env=env, text=True)
    assert token.strip() == cloud.issued[-1].token
