"""Eight of our writers beside a PyIceberg writer, with lost replies and SIGKILLs."""

import collections
import contextlib
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.io.pyarrow import parquet_file_to_data_file

from harness import faults
from harness.commits import COMMIT
from harness.web import Reply

WRITERS = 8
MISHAPS = [
    faults.applied(faults.reset),
    faults.applied(Reply.error(502)),
    faults.reset,
    Reply.error(503),
]


class Writer:
    """Runs each batch until it is acknowledged, through a proxy that loses replies and kills it."""

    def __init__(self, number, target, host, proxy, folder):
        self.number, self.target, self.host, self.folder = number, target, host, folder
        self.random = random.Random(number)
        self.mishaps = collections.Counter()
        self.child = None
        self.config = host.folder / f"writer-{number}.ini"
        self.config.write_text(host.config.read_text().replace(target.catalog.uri, proxy.url))
        proxy.on(*COMMIT, self.interfere, times=None)

    def interfere(self, request, serve):
        luck = self.random.random()
        if luck < 0.12:
            self.mishaps["killed"] += 1
            self.child.kill()
            return (faults.applied(faults.drop) if luck < 0.06 else faults.drop)(request, serve)
        if luck < 0.4:
            self.mishaps["unanswered"] += 1
            mishap = self.random.choice(MISHAPS)
            return mishap if isinstance(mishap, Reply) else mishap(request, serve)
        return serve(request)

    def commit_all(self, rows):
        for row in rows:
            self.commit(row)

    def commit(self, row):
        if self.number % 2:
            command = ["ingest", self.target.name, self.target.local([row], self.folder)]
        else:
            command = ["register", self.target.name, self.target.stage([row]), "--own"]
        batch = f"writer=w{self.number},batch={row}" if self.number < 4 else f"row {row}"
        while True:
            self.child = self.host.spawn(*command, "--batch-id", batch, "--config", self.config)
            patience = self.random.uniform(0.005, 0.1) if self.random.random() < 0.3 else None
            try:
                self.child.process.wait(patience)
            except subprocess.TimeoutExpired:
                self.mishaps["killed"] += 1
                self.child.kill()
            assert self.child.process.returncode in (0, -9), self.child.output()
            if self.child.process.returncode == 0:
                return


def append_with_pyiceberg(target, rows):
    """Returns the uuids in the names of all its files, since it leaves those of lost attempts."""
    table, commits = target.catalog.new_client().load_table(target.name), []
    for row in rows:
        file = target.stage([row])
        while True:
            transaction = table.refresh().transaction()
            with transaction.update_snapshot().fast_append() as append:
                commits.append(str(append.commit_uuid))
                append.append_data_file(parquet_file_to_data_file(table.io, table.metadata, file))
            with contextlib.suppress(CommitFailedException):
                transaction.commit_transaction()
                break
    return commits


@pytest.mark.sanitize
@pytest.mark.catalogs("icefence", "java")
@pytest.mark.parametrize("batches", [5, pytest.param(40, marks=pytest.mark.slow)])
def test_each_batch_lands_once(target, new_host, new_proxy, tmp_path, batches):
    mapping = target.table.schema().name_mapping.model_dump_json()
    target.set({"commit.manifest.min-count-to-merge": "10", "schema.name-mapping.default": mapping})
    hosts = [new_host(target.catalog.settings()) for _ in range(4)]
    writers = [
        Writer(n, target, hosts[n % len(hosts)], new_proxy(target.catalog.uri), tmp_path)
        for n in range(WRITERS)
    ]
    rows = [range(n * batches, (n + 1) * batches) for n in range(WRITERS + 1)]
    with ThreadPoolExecutor(WRITERS + 1) as pool:
        ours = [pool.submit(w.commit_all, each) for w, each in zip(writers, rows, strict=False)]
        theirs = pool.submit(append_with_pyiceberg, target, rows[-1])
        for each in ours:
            each.result()
    mishaps = sum((writer.mishaps for writer in writers), collections.Counter())
    assert mishaps["killed"] > 0
    assert mishaps["unanswered"] > 0

    for host in hosts:
        host.run("recover")
    commits = theirs.result()
    assert target.ids() == list(range((WRITERS + 1) * batches))
    assert {name for name in target.orphans() if not any(each in name for each in commits)} == set()
