"""W3 to W5: conflicts, unknown outcomes and clean failure, through a proxy before real catalogs."""

import pytest

from harness import faults, tables
from harness.commits import COMMIT, LOAD, Target
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]
both = pytest.mark.catalogs("icefence", "java")

SILENCES = {
    **{str(code): Reply.error(code) for code in (500, 502, 503, 504)},
    "timeout": faults.silence,
    "reset": faults.reset,
}


def lose_the_answer(proxy, host, fault, timing):
    """The next commit gets `fault`, and is applied at once, never, or after the first look."""
    answer = SILENCES[fault]
    if fault == "timeout":
        host.configure({"timeout-ms": 1500})
    if timing == "applied":
        return proxy.on(*COMMIT, faults.applied(answer))
    if timing == "dropped":
        return proxy.on(*COMMIT, answer)

    def hold_until_after_a_look(request, serve):
        proxy.on(*LOAD, faults.after(late.deliver))
        return late(request, serve)

    late = faults.Hold(then=answer)
    return proxy.on(*COMMIT, hold_until_after_a_look)


def kinds():
    """Every pair on our catalog, and each timing on the reference too."""
    for timing in ("applied", "dropped", "late"):
        yield from (("icefence", fault, timing) for fault in SILENCES)
        yield from (("java", fault, timing) for fault in ("503", "reset"))


@pytest.mark.parametrize(("kind", "fault", "timing"), list(kinds()))
def test_an_unanswered_commit_lands_once(peers, new_host, new_proxy, kind, fault, timing):
    """First the commit that creates the table, then one that adds rows."""
    real = peers.catalog(kind)
    proxy = new_proxy(real.uri)
    host = new_host({**real.settings(), "uri": proxy.url})
    target = Target(real, f"{real.new_namespace()}.orders")

    rule = lose_the_answer(proxy, host, fault, timing)
    host.run("register", target.name, target.stage([1]), "--create", "--own")
    assert rule.hits == 1

    proxy.requests.clear()
    rule = lose_the_answer(proxy, host, fault, timing)
    assert host.json("register", target.name, target.stage([2]), "--own")["status"] == "committed"
    assert rule.hits == 1
    sent = proxy.seen(*COMMIT)
    assert len(sent) == (1 if timing == "applied" else 2)
    assert len({(each.body, each.headers["Idempotency-Key"]) for each in sent}) == 1

    target.table = real.client.load_table(target.name)
    target.check([1, 2])
    assert host.json("recover") == []


def test_each_attempt_has_its_own_idempotency_key_where_that_is_offered(target, host, proxy):
    def offer(lifetime):
        def edit(config):
            config.pop("idempotency-key-lifetime", None)
            config.update({"idempotency-key-lifetime": lifetime} if lifetime else {})

        proxy.on("GET", "/config", faults.edit_json(edit))

    offer("PT30M")
    proxy.on(*COMMIT, faults.before(lambda: target.rival([1])))
    host.run("register", target.name, target.stage([2]))
    offer(None)
    host.run("register", target.name, target.stage([3]))
    first, second, third = (each.headers["Idempotency-Key"] for each in proxy.seen(*COMMIT))
    assert (len(first), len(second), third) == (36, 36, None)
    assert first != second


@both
def test_two_first_commits_both_survive(target, host, proxy, new_host):
    other = new_host(target.catalog.settings())
    rival = target.stage([1])
    proxy.on(*COMMIT, faults.before(lambda: other.run("register", target.name, rival)))
    host.run("register", target.name, target.stage([2]))
    assert [each.status for each in proxy.seen(*COMMIT)] == [409, 200]
    target.check([1, 2])


@both
@pytest.mark.parametrize("code", [409, 400, 503])
def test_a_sequence_number_taken_by_another_branch(target, host, proxy, code):
    target.rival([1])
    target.table.manage_snapshots().create_branch(tables.head_id(target.table), "side").commit()

    def lose_the_number(request, serve):
        target.rival([9], branch="side")
        assert serve(request).status in (400, 409)
        return Reply.error(code)

    proxy.on(*COMMIT, lose_the_number)
    host.run("register", target.name, target.stage([2]))
    numbers = [
        each.json()["updates"][0]["snapshot"]["sequence-number"] for each in proxy.seen(*COMMIT)
    ]
    assert numbers == ([2, 2, 3] if code == 503 else [2, 3])
    target.check([1, 2])


def test_a_lost_request_is_rebuilt_only_once_it_cannot_land(target, host, proxy):
    proxy.on(*COMMIT, late := faults.Hold(then=faults.reset))
    proxy.on(*LOAD, faults.before(lambda: target.rival([1])), skip=1)
    host.run("register", target.name, target.stage([2]))
    assert late.deliver().status == 409
    target.check([1, 2])


def test_a_refusal_of_a_repeated_request_is_not_a_lost_race(target, host, proxy):
    proxy.on(*COMMIT, faults.applied(Reply.error(409)))
    host.run("register", target.name, target.stage([1]), "--own")
    proxy.on(*COMMIT, Reply(200, b"<html>Welcome</html>"))
    host.run("register", target.name, target.stage([2]))
    proxy.on(*COMMIT, lambda request, _: Reply(200, request.body))
    host.run("register", target.name, target.stage([3]))
    target.check([1, 2, 3])


def test_a_conflict_that_cannot_be_checked_is_not_believed(target, host, proxy):
    proxy.on(*COMMIT, faults.applied(Reply.error(409)))
    proxy.on(*LOAD, Reply.error(403), skip=1)
    host.run("register", target.name, target.stage([1]), "--own", status=3)
    assert [each["status"] for each in host.json("recover")] == ["committed"]
    target.check([1])


def test_a_404_after_a_rename_deletes_nothing(catalog, target, host, proxy):
    moved = f"{target.name}_moved"

    def land_and_rename(request, serve):
        serve(request)
        catalog.client.rename_table(target.name, moved)
        return Reply.error(404)

    proxy.on(*COMMIT, land_and_rename)
    host.run("register", target.name, target.stage([1]), "--own", status=3)
    catalog.client.rename_table(moved, target.name)
    assert [each["status"] for each in host.json("recover")] == ["committed"]
    target.check([1])


@both
def test_a_first_commit_that_is_lost_while_another_branch_starts(target, host, proxy, new_host):
    other, file = new_host(target.catalog.settings()), target.stage([9])
    proxy.on(*COMMIT, faults.reset)
    proxy.on(*LOAD, faults.before(lambda: other.run("register", f"{target.name}@b", file)), skip=1)
    host.run("register", target.name, target.stage([1]))
    target.check([1])


def test_a_conflict_brings_a_new_check_of_the_files(target, host, proxy, new_host):
    def retype():
        with target.table.refresh().update_schema() as update:
            update.delete_column("total")
        with target.table.update_schema() as update:
            update.add_column("total", target.table.schema().find_type("region"))

    twice, other = target.stage([1]), new_host(target.catalog.settings())
    proxy.on(*COMMIT, faults.before(lambda: other.run("register", target.name, twice)))
    assert "already in the table" in host.refusal("register", target.name, twice, "--own")
    proxy.on(*COMMIT, faults.before(retype))
    assert "total" in host.refusal("register", target.name, target.stage([2]))
    assert target.orphans() == set()


def test_a_table_that_is_replaced_meanwhile_gets_no_rows(target, host, proxy):
    def replace():
        target.catalog.client.drop_table(target.name)
        target.create()

    proxy.on(*COMMIT, faults.before(replace))
    assert "was replaced" in host.run("register", target.name, target.stage([1]), status=3).stderr
    assert target.ids() == []


def test_without_proof_everything_is_kept(target, host, proxy):
    host.configure({"commit.retry.total-timeout-ms": 300})
    proxy.on(*COMMIT, late := faults.Hold(then=Reply.error(504)))
    proxy.on(*COMMIT, Reply.error(403), times=None)
    done = host.run("register", target.name, target.stage([1]), "--own", status=3)
    assert "icefence recover" in done.stderr
    assert host.run("recover", status=3).stdout.startswith("unsettled")

    late.deliver().ok()
    assert [each["status"] for each in host.json("recover")] == ["committed"]
    target.check([1])


@pytest.mark.parametrize("landed", [True, False])
def test_a_gap_in_the_history_is_not_a_failure(target, host, proxy, landed):
    def move_on_and_expire(request, serve):
        if landed:
            serve(request)
        for number in (2, 3):
            target.rival([number])
        target.expire(*(each.snapshot_id for each in target.snapshots()[:-1]))
        return Reply.error(502)

    proxy.on(*COMMIT, move_on_and_expire)
    file = target.stage([1])
    host.run("register", target.name, file, "--own", status=0 if landed else 3)
    assert len(proxy.seen(*COMMIT)) == 1
    assert target.exists(file)
    assert target.ids() == ([1, 2, 3] if landed else [2, 3])
    if not landed:
        before = target.orphans()
        assert [each["status"] for each in host.json("recover", "--abandon")] == ["abandoned"]
        assert host.json("recover") == []
        assert target.orphans() == before


@pytest.mark.parametrize("code", [400, 403, 409])
def test_a_refusal_removes_what_we_wrote_and_own(target, host, proxy, tmp_path, code):
    host.configure({"commit.retry.num-retries": 2})
    proxy.on(*COMMIT, Reply.error(code, "no entry"), times=None)
    kept, owned = target.stage([1]), target.stage([2])
    local = target.stage([3], folder=f"file://{tmp_path}")

    assert "no entry" in host.refusal("register", target.name, kept)
    assert len(proxy.seen(*COMMIT)) == (3 if code == 409 else 1)
    assert "have been deleted" in host.refusal("register", target.name, owned, "--own")
    host.refusal("ingest", target.name, local, "--own")
    assert [target.exists(file) for file in (kept, owned, local)] == [True, False, True]
    target.check([])
    assert host.json("recover") == []


def test_owned_files_stay_if_the_catalog_never_got_the_commit(target, host, proxy):
    host.configure({"commit.retry.num-retries": 1})
    proxy.on(*COMMIT, Reply.error(429), times=None)
    host.refusal("register", target.name, file := target.stage([1]), "--own")
    assert target.exists(file)
    target.check([])


def test_owned_files_stay_if_another_branch_has_them(target, host, proxy):
    host.run("register", f"{target.name}@side", file := target.stage([1]))
    proxy.on(*COMMIT, Reply.error(403))
    assert "are kept" in host.refusal("register", target.name, file, "--own")
    assert target.ids("side") == [1]


def test_owned_files_stay_if_their_table_was_replaced(catalog, target, host, proxy):
    def replace():
        catalog.client.rename_table(target.name, f"{target.name}_old")
        tables.create_orders(catalog, target.name, location=f"{target.folder}_new")

    host.run("register", f"{target.name}@side", file := target.stage([1]))
    proxy.on(*COMMIT, Reply.error(403))
    proxy.on(*LOAD, faults.before(replace), skip=2)
    assert "taken its name" in host.refusal("register", target.name, file, "--own")
    assert target.exists(file)


@pytest.mark.parametrize("twin", ["running", "killed"])
def test_owned_files_stay_while_another_attempt_has_them(target, host, proxy, twin):
    file = target.stage([1])
    proxy.on(*COMMIT, held := faults.Hold())
    child = host.spawn("register", target.name, file, "--batch-id", "b")
    held.wait()
    if twin == "killed":
        child.kill()
    proxy.on(*COMMIT, Reply.error(403))
    line = host.refusal("register", target.name, file, "--batch-id", "b", "--own")
    assert ("holds the lock" if twin == "running" else "another commit has") in line
    held.deliver().ok()
    target.check([1])


@pytest.mark.catalogs("icefence-s3")
def test_the_catalog_hears_nothing_of_files_that_were_not_written(target, host, proxy, new_proxy):
    store = new_proxy(target.catalog.storage.endpoint)
    host.configure({"s3.endpoint": store.url})
    store.on("PUT", r"-m0\.avro", Reply(403), times=None)
    assert "-m0.avro" in host.refusal("register", target.name, file := target.stage([1]), "--own")
    assert proxy.seen(*COMMIT) == []
    assert target.exists(file)
    target.check([])
