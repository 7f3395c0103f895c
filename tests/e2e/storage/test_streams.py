"""Streamed reads and writes, on SeaweedFS and the local disk. A proxy injects the faults."""

import os
import random
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import install
from harness.web import Reply

pytestmark = pytest.mark.sanitize
CONTENT = random.Random(1).randbytes(1_500_000)
OFFSET, SIZE = 1001, 1_200_000
WANTED = CONTENT[OFFSET : OFFSET + SIZE]


@pytest.fixture
def store(new_proxy, s3):
    return new_proxy(s3.endpoint)


@pytest.fixture
def copy(s3, store):
    env = {**os.environ, **s3.environment(), "AWS_ENDPOINT_URL_S3": store.url}

    def run(*arguments, stdout=subprocess.PIPE):
        argv = [str(word) for word in (install.binary("storage-copy"), *arguments)]
        return subprocess.run(argv, env=env, stdout=stdout, stderr=subprocess.PIPE)

    return run


@pytest.fixture
def file(s3):
    location = f"s3://data/streams/{uuid.uuid4()}"
    s3.write(location, CONTENT)
    return location


def read(copy, file, offset=OFFSET, size=SIZE, threads=1):
    done = copy("get", file, offset, size, threads)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cut_after(count):
    def action(request, serve):
        reply = serve(request)
        reply.body = reply.body[:count]
        return reply

    return action


def whole_object(count=None):
    """The answer of a store that ignores ranges."""
    return Reply(200, CONTENT[:count], {"Content-Length": str(len(CONTENT))})


@pytest.mark.parametrize("local", [False, True])
def test_a_range_is_exact_or_an_error(copy, file, tmp_path, local):
    if local:
        (file := tmp_path / "file").write_bytes(CONTENT)
    end = len(CONTENT)
    for offset, size in [(0, end), (0, 1), (end - 1, 1), (5, 0), (OFFSET, SIZE)]:
        assert read(copy, file, offset, size, threads=8) == CONTENT[offset : offset + size]
    for offset, size in [(end - 1, 2), (end, 1), (end + 9, 1)]:
        done = copy("get", file, offset, size, 1)
        assert (done.returncode, done.stdout) == (1, b"")
        assert b"ends before byte" in done.stderr


def test_a_broken_read_resumes_for_as_long_as_it_advances(copy, file, store):
    store.on("GET", "", cut_after(100_000), times=2)
    store.on("GET", "", Reply(503, b"<Error><Code>SlowDown</Code></Error>"))
    store.on("GET", "", cut_after(100_000), times=6)
    assert read(copy, file) == WANTED
    steps = [0, 1, 2, 2, 3, 4, 5, 6, 7, 8]
    ranges = [f"bytes={OFFSET + step * 100_000}-{OFFSET + SIZE - 1}" for step in steps]
    assert [request.headers["Range"] for request in store.requests] == ranges


def test_a_store_that_ignores_or_shortens_ranges_gives_the_same_bytes(copy, file, store):
    part = {"Content-Range": f"bytes 1000-4999/{len(CONTENT)}"}
    store.on("GET", "", Reply(206, CONTENT[1000:5000], part))
    for count in (300, 700_000, None):
        store.on("GET", "", whole_object(count))
    assert read(copy, file) == WANTED
    assert len(store.requests) == 4


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"Content-Range": f"bytes {OFFSET + 10}-1400000/1500000", "ETag": '"new"'}, b"changed"),
        ({"Content-Range": f"bytes {OFFSET + 11}-1400000/1500000"}, b"another range"),
        ({}, b"another range"),
    ],
)
def test_a_reply_that_cannot_continue_the_read_reaches_no_sink(copy, file, store, headers, cause):
    store.on("GET", "", cut_after(10))
    store.on("GET", "", Reply(206, b"wrong", headers))
    done = copy("get", file, OFFSET, SIZE, 1)
    assert (done.returncode, done.stdout) == (1, WANTED[:10])
    assert cause in done.stderr


def test_a_sink_that_fails_ends_the_read(copy, file, store):
    with Path("/dev/full").open("wb") as full:
        done = copy("get", file, OFFSET, SIZE, 1, stdout=full)
    assert (done.returncode, done.stderr) == (1, b"the sink is full\n")
    assert len(store.requests) == 1


@pytest.mark.parametrize("repeats", [0, 1, 7])
def test_a_write_arrives_whole_after_a_retry(copy, s3, store, tmp_path, repeats):
    (source := tmp_path / "source").write_bytes(CONTENT * repeats)
    remote, local = f"s3://data/streams/{uuid.uuid4()}", tmp_path / "new" / "file"
    store.on("PUT", "", Reply(503))
    for target in (remote, local):
        done = copy("put", target, source)
        assert done.returncode == 0, done.stderr
    assert s3.read(remote) == local.read_bytes() == CONTENT * repeats
    assert [request.status for request in store.requests] == [503, 200]
