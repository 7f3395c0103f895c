"""W4 for the commits without a snapshot: expiry, deletion notices and the creation of a table."""

import pytest

from harness import faults, tables
from harness.commits import COMMIT, LOAD, Target
from harness.web import Reply

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]
FALSE_CODES = (400, 403, 404, 408, 409, 429, 499)


def expire(target):
    return ("expire", target.name, "--older-than", "0")


@pytest.fixture
def replaced(target):
    """The data file of the row 1, which only expired snapshots hold."""
    target.rival([1])
    (task,) = target.table.scan().plan_files()
    target.table.overwrite(tables.orders([2]))
    return task.file.file_path


@pytest.mark.parametrize("code", FALSE_CODES)
def test_an_expiry_and_its_notices_land_behind_a_false_reply(target, host, proxy, replaced, code):
    proxy.on(*COMMIT, faults.applied(Reply.error(code)), times=None)
    host.configure({"expire.timeout-ms": 300})
    report = host.json(*expire(target))
    assert (report["snapshots_expired"], report["data_files_deleted"]) == (2, 1)
    assert not [key for key in target.table.refresh().properties if ".active." in key]
    target.check([2])


def test_a_refusal_of_an_expiry_that_cannot_be_checked(target, host, proxy, replaced):
    proxy.on(*COMMIT, faults.applied(Reply.error(403)))
    proxy.on(*LOAD, Reply.error(403), skip=1)
    assert "may have been removed" in host.run(*expire(target), status=3).stderr
    assert target.exists(replaced)


def test_an_expiry_that_may_still_be_on_its_way(target, host, proxy, replaced):
    host.configure({"expire.timeout-ms": 300})
    proxy.on(*COMMIT, late := faults.Hold(then=Reply.error(499)))
    proxy.on(*COMMIT, Reply.error(403), times=None)
    host.run(*expire(target), status=3)
    late.deliver().ok()
    assert len(target.snapshots()) == 1


def test_a_200_that_does_not_show_the_notice_is_not_believed(target, host, proxy, replaced):
    proxy.on(*COMMIT, lambda *_: Reply.of(target.catalog.load(target.name)), skip=1)
    assert "cannot announce" in host.json(*expire(target))["files_left"]
    assert target.exists(replaced)


def test_a_notice_is_sent_again_after_a_200_from_a_proxy(target, host, proxy, replaced):
    proxy.on(*COMMIT, Reply(200, b"<html>Welcome</html>"), skip=1)
    assert host.json(*expire(target))["data_files_deleted"] == 1
    _expiry, posted, again, _withdrawn = proxy.seen(*COMMIT)
    assert posted.body == again.body


@pytest.mark.parametrize("code", FALSE_CODES)
def test_a_new_table_and_its_rows_land_behind_a_false_reply(
    catalog, namespace, host, proxy, tmp_path, code
):
    target = Target(catalog, f"{namespace}.orders")
    proxy.on(*COMMIT, faults.applied(Reply.error(code)), times=None)
    host.run("ingest", target.name, target.local([1], tmp_path), "--create")
    assert len(proxy.seen(*COMMIT)) == 2
    target.table = catalog.client.load_table(target.name)
    target.check([1])
