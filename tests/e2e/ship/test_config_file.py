"""A config file reads the same however it was saved."""

import re
from urllib.parse import parse_qs

import pytest

from harness.scripted import ScriptedTable
from harness.web import Reply

pytestmark = pytest.mark.sanitize

CLEAN = """[icefence]
state-dir = {state}

[catalog.default]
uri = {uri}
warehouse = Lake One
token = T0ken
verify = catalog
allowed-locations = {root}
max-reply-size = 1 MiB
"""


def each_value(template):
    return lambda text: re.sub(r"(?m)^(\S+) = (.*)$", template, text).encode()


SAVED_AS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "letter case": lambda text: re.sub(
        r"(?m)^\S+|catalog$|http", lambda word: word[0].upper(), text
    ).encode(),
    "double quotes": each_value(r'\1 = "\2"'),
    "single quotes and a comment": each_value(r"\1 = '\2' ; why"),
    "no spaces": each_value(r"\1=\2"),
    "stray spaces": each_value(" \t\\1  =\t \\2 \u00a0"),
    "pasted size": lambda text: text.replace("1 MiB", "1\u00a0mb").encode(),
    "spaced header": lambda text: text.replace("[", " [ ").replace("]", " ] ").encode(),
    "trailing slash": lambda text: re.sub(r"(uri = .*)", r"\1/", text).encode(),
}


@pytest.fixture
def text(scripted, tmp_path):
    scripted.publish("shop.orders", ScriptedTable(f"file://{tmp_path}/orders").append(7))
    return CLEAN.format(state=tmp_path / "marks here", uri=scripted.url, root=tmp_path)


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_same_requests_and_result(form, text, scripted, new_host, tmp_path):
    host = new_host()
    host.config.write_bytes(SAVED_AS[form](text))
    head = host.json("head", "shop.orders")
    assert (head["snapshot_id"], head["verified"]) == (7, "catalog")
    first = scripted.requests[0]
    assert (first.path, first.query) == ("/v1/config", {"warehouse": "Lake One"})
    assert first.headers["Authorization"] == "Bearer T0ken"
    assert list((tmp_path / "marks here").rglob("*.json"))


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("secret", ["a;b#c=d", "a ; b # c==", "#;=", "x" * 5000], ids=range(4))
def test_a_secret_survives(secret, quote, text, scripted, new_host):
    host = new_host()
    host.config.write_text(text.replace("token = T0ken", f"credential = {quote}me:{secret}{quote}"))
    scripted.on("POST", "/oauth/tokens", Reply.of({"access_token": "granted"}))
    host.run("head", "shop.orders")
    assert parse_qs(scripted.requests[0].body.decode())["client_secret"] == [secret]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("warehouse", "warehuose", "line 6: unknown key 'warehuose'; did you mean 'warehouse'?"),
        ("state-dir", "state_dir", "line 2: unknown key 'state_dir'; did you mean 'state-dir'?"),
        ("[catalog.", "[catalogue.", "line 4: unknown section [catalogue.default]; did you mean"),
        ("verify =", "state-dir =", "line 8: unknown key 'state-dir'; it belongs in [icefence]"),
        ("= catalog", "= all", "line 8: verify: 'all' is not one of storage|catalog"),
        ("verify = catalog", "token = other", "line 8: 'token' is set twice"),
        ("[icefence]\n", "", "line 1: unknown key 'state-dir'; it belongs in [icefence]"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(old, new, message, text, new_host):
    host = new_host()
    host.config.write_bytes(text.replace(old, new, 1).replace("\n", "\r\n").encode())
    assert f"{host.config}, {message}" in host.refusal("head", "shop.orders")
