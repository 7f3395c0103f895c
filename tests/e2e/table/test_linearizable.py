"""Histories of real workers and servers, under kills, checked by Porcupine."""

import contextlib
import json
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import install
from harness.commits import Target
from harness.peers import start_icefence
from harness.postgres import Postgres
from harness.process import wait_until
from harness.worker import WorkerFailed

WRITERS, READERS, APPENDS = 4, 4, 30


@pytest.fixture(scope="module")
def verdict():
    project = install.ROOT / "tests/harness/linearizable"

    def fill(folder):
        go = install.tool("The linearizability checker", "go")
        command = [go, "build", "-buildvcs=false", "-o", folder / "check", "."]
        install.run_installer("env", "-C", project, *command)

    recipe = "".join(path.read_text() for path in sorted(project.iterdir()))
    checker = install.cached("porcupine", recipe, fill) / "check"
    return lambda history: subprocess.run(
        [checker], input=json.dumps(history), capture_output=True, text=True, check=True
    ).stdout.strip()


class Client:
    """One UDF worker on a host of its own, so that no shared mark can hide a stale answer."""

    def __init__(self, host, function):
        self._host, self._function = host, function
        self.worker = host.worker(function)

    def call(self, *arguments):
        """Tries until it is answered. Returns the answer, and when the first and last try began."""
        first = time.monotonic_ns()
        while True:
            last = time.monotonic_ns()
            try:
                return self.worker(*arguments), first, last
            except WorkerFailed as failure:
                outage = str(failure)
                self.worker = self._host.worker(self._function)
            assert "--reset" not in outage, f"the catalog went back: {outage}"
            assert time.monotonic_ns() - first < 120e9, outage


def record(target, writers, readers, disturb):
    history, appended, finished = [], [], threading.Event()

    def write(client):
        for _ in range(APPENDS):
            file = target.stage([1])
            answer, first, _ = client.call(target.name, file, file[-44:])
            # The batch id makes all the tries one operation.
            event = {"Began": first, "Ended": time.monotonic_ns(), "Append": True}
            history.append(event | {"Snapshot": answer["snapshot_id"]})
            appended.append(file)

    def read(client):
        last_round = False
        while not last_round:
            last_round = finished.wait(random.uniform(0, 0.02))
            head, _, last = client.call(target.name)
            event = {"Began": last, "Ended": time.monotonic_ns(), "Rows": head["total_records"]}
            history.append(event | {"Snapshot": head["snapshot_id"] or 0})

    with ThreadPoolExecutor(WRITERS + READERS) as pool:
        writing = [pool.submit(write, client) for client in writers]
        reading = [pool.submit(read, client) for client in readers]
        try:
            for turn, goal in enumerate(range(10, WRITERS * APPENDS, 15)):
                wait_until(
                    lambda goal=goal: len(appended) >= goal or all(w.done() for w in writing),
                    "the writers make progress",
                )
                disturb(turn)
            for each in writing:
                each.result()
        finally:
            finished.set()
        for each in reading:
            each.result()
    return history


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_lookups_and_appends_are_linearizable(store, tmp_path, cleanup, new_host, verdict):
    flags, postgres = ["--warehouse", tmp_path / "warehouse"], None
    if store == "postgres":
        postgres = cleanup.enter_context(Postgres(tmp_path / "postgres.log"))
        flags += ["--db", postgres.new_database()]
    servers = [start_icefence(tmp_path / f"s{n}", None, *flags) for n in range(1 + bool(postgres))]
    for server in servers:
        cleanup.enter_context(server.child)
        server.root = f"file://{tmp_path}/warehouse"
    target = Target(servers[0], f"{servers[0].new_namespace()}.orders").create()

    def clients(function, count):
        hosts = [new_host(servers[n % len(servers)].settings()) for n in range(count)]
        for host in hosts:
            host.configure({"staging-prefix": target.inbox}, f"table.{target.name}")
        return [Client(host, function) for host in hosts]

    writers, readers = clients("iceberg_register", WRITERS), clients("iceberg_head", READERS)

    def disturb(turn):
        with contextlib.suppress(ProcessLookupError):
            random.choice(writers).worker.process.kill()
        if postgres and turn % 4 == 1:
            postgres.crash()
            postgres.start()
        else:
            child = servers[turn % len(servers)].child
            child.kill()
            child.start()

    history = record(target, writers, readers, disturb)
    assert verdict(history) == "Ok"
    lookups = sorted((e for e in history if "Rows" in e), key=lambda event: event["Began"])
    assert lookups[-1]["Rows"] == WRITERS * APPENDS
    assert len({event["Rows"] for event in lookups}) > 10

    earlier = next(event for event in lookups if 0 < event["Rows"] < lookups[-1]["Rows"])
    stale = lookups[-1] | {"Snapshot": earlier["Snapshot"], "Rows": earlier["Rows"]}
    assert verdict([*history, stale]) == "Illegal"
