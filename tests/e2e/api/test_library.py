from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.commits import COMMIT
from harness.library import UPLOAD, Library, LibraryError
from harness.web import Reply

pytestmark = pytest.mark.catalogs("icefence")


def test_threads_share_a_handle(target, host, tmp_path):
    files = [target.local([number], tmp_path) for number in range(8)] * 2
    with Library(host.config) as library, ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda f: library.commit(target.name, [f], f, UPLOAD), files))
    assert sorted(each["outcome"] for each in results) == [1] * 8 + [2] * 8
    assert {each["snapshot_id"] for each in results} == {s.snapshot_id for s in target.snapshots()}
    target.check(range(8))


def test_an_unknown_outcome_is_recovered(target, host, proxy):
    host.configure({"commit.retry.total-timeout-ms": 0})
    proxy.on(*COMMIT, Reply.error(500))
    with Library(host.config) as library, pytest.raises(LibraryError) as raised:
        library.commit(target.name, [target.stage([1])])
    assert raised.value.args[0] == 13
    host.configure({"commit.retry.total-timeout-ms": None})
    with Library(host.config) as library:
        library.recover()
    target.check([1])
