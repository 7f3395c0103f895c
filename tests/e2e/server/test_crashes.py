"""Sixteen writers append while the servers are killed at random."""

import contextlib
import json
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from harness.plain_commits import Connection, Head, lineage, new_id
from harness.process import wait_until

WRITERS, APPENDS = 16, 50
COMMITS_BETWEEN_KILLS = (5, 60)

# A sweep marks a file as doomed, deletes it, and comes back five minutes later. On a slow machine
# sweeps begin while servers are still being killed, and so some files outlive the first visit.
# (On SQLite, each restart sweeps them.)
SKIP_TO_THE_SECOND_SWEEP = (
    "UPDATE icefence_rows SET due_ms = 1 WHERE folder = 'pending' AND value LIKE 'doomed %'"
)


def send(uris, *request):
    """To any server, and again until one gives a definite answer."""

    def attempt():
        with contextlib.suppress(OSError), Connection(random.choice(uris)) as link:
            reply = link.send(*request)
            return reply if reply.status < 500 else None

    return wait_until(attempt, "a server answers")


def append(uris, path, with_key, newest):
    """Without a key, a 409 may be the echo of our own commit, so the snapshot log decides."""
    snapshot_id = new_id()
    while True:
        floor = newest[0]
        loaded = send(uris, "GET", f"{path}?snapshots=refs").ok().body
        head = Head.of(loaded)
        assert head.sequence >= floor, "a load missed a commit acknowledged before it began"
        if str(snapshot_id).encode() in loaded:
            assert not with_key, "a commit with a key landed, and was reported as a conflict"
            return snapshot_id
        headers = {"Idempotency-Key": str(uuid.uuid4())} if with_key else {}
        reply = send(uris, "POST", path, head.append(snapshot_id), headers)
        if reply.status != 409:
            reply.ok()
            newest[0] = max(newest[0], head.sequence + 1)
            return snapshot_id
        time.sleep(random.uniform(0, 0.1))


def test_every_acknowledged_commit_is_in_one_history_once(new_server, db, request):
    on_postgres = str(db[1]).startswith("postgresql:")
    count = 2 if on_postgres else 1
    servers = [new_server(*db, "--sweep-after", 4) for _ in range(count)]
    uris = [api.catalog.uri for api in servers]
    table = servers[0].new_table(properties={"write.metadata.previous-versions-max": "1000"})
    path, newest, acknowledged = f"/v1/{table.path}", [0], [[] for _ in range(WRITERS)]

    def write(number):
        for _ in range(APPENDS):
            acknowledged[number].append(append(uris, path, number % 2, newest))

    def done():
        return all(writer.done() for writer in writers)

    kills = 0
    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write, number) for number in range(WRITERS)]
        while not done():
            target = newest[0] + random.randint(*COMMITS_BETWEEN_KILLS)
            wait_until(lambda target=target: newest[0] >= target or done(), "progress")
            child = random.choice(servers).catalog.child
            child.kill()
            child.start()
            kills += 1
        for writer in writers:
            writer.result()
    assert kills >= 5

    loaded = send(uris, "GET", path).ok().json()
    metadata, history = loaded["metadata"], lineage(loaded["metadata"])
    assert sorted(history) == sorted(each for mine in acknowledged for each in mine)
    assert len(history) == len(metadata["snapshots"]) == WRITERS * APPENDS
    assert [s["sequence-number"] for s in metadata["snapshots"]] == list(range(1, len(history) + 1))
    for mine in acknowledged:
        assert [each for each in history if each in set(mine)] == mine

    # One file per commit, each with the state it should have, and in the end no other file.
    chain = [entry["metadata-file"] for entry in metadata["metadata-log"]]
    chain.append(loaded["metadata-location"])
    storage = table.api.catalog.storage
    assert [Head.of(storage.read(file)).snapshot_id for file in chain] == [None, *history]
    assert json.loads(storage.read(chain[-1])) == metadata
    if on_postgres:
        request.getfixturevalue("postgres").sql(db[1], SKIP_TO_THE_SECOND_SWEEP)
    wait_until(lambda: storage.files(metadata["location"]) == chain, "the sweep")
    assert all(send([uri], "GET", path).json() == loaded for uri in uris)
