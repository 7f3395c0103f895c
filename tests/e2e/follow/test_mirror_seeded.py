"""Random changes to a table, while its followers and ClickHouse are killed at random.

Each read of the mirror must be a state that the table was in, and no earlier one than the read
before. The aggregate view must end right, and the feed must lead from any snapshot to any other.
ICEFENCE_SEED picks other changes.
"""

import collections
import contextlib
import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import pytest
from pyiceberg.types import IntegerType, LongType

from harness.clickhouse import QueryError
from harness.flink import Flink
from harness.front import Front, Remote
from harness.gateway import Gateway
from harness.process import wait_until
from harness.row_changes import RowWriter
from harness.spark import Spark
from harness.tables import create_orders

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.timeout(1800)]
SEED = int(os.environ.get("ICEFENCE_SEED", "1"))
REGIONS = ["asia", "eu", "us"]


# A writer yields the table's rows after each change. They begin with id, region and total.


def plain_writer(catalog, name, chance, _folder):
    """Knows the rows from a model: for each id, its file, its position and its values."""
    create_orders(catalog, name)
    writer, live, past, ids = RowWriter(catalog, name), {}, {}, itertools.count()

    def write(numbers, new_values=True):
        rows = [
            {"id": n, "region": chance.choice(REGIONS), "total": chance.randrange(100)}
            if new_values
            else live[n][2]
            for n in numbers
        ]
        file = writer.data(rows)
        live.update({row["id"]: (file, place, row) for place, row in enumerate(rows)})
        return file

    changes = ["copy", "positions", "upsert", "compact", "roll back", "alter", "append"] * 2
    for change in ["append"] * 4 + chance.sample(changes, len(changes)):
        some = chance.sample(sorted(live), min(2, len(live)))
        file, place, _ = live[some[0]] if some else (None, 0, None)
        neighbours = [n for n in live if live[n][0] is file]
        if change == "append":
            writer.commit([write(list(itertools.islice(ids, 5)))])
        elif change == "copy":
            writer.commit([write(neighbours)], [file])
        elif change == "positions":
            del live[some[0]]
            writer.commit([writer.position_deletes(file, [place])])
        elif change == "upsert":
            writer.commit([writer.key_deletes("id", some), write(some)])
        elif change == "compact":
            writer.commit([write(neighbours, new_values=False)], [file], "replace")
        elif change == "roll back":
            writer.roll_back(chance.choice(list(past)[-3:]))
            live = dict(past[writer.head])
        else:
            with catalog.client.load_table(name).update_schema() as schema:
                schema.add_column(f"c{next(ids)}", chance.choice([IntegerType(), LongType()]))
            writer.refresh()
        past[writer.head] = dict(live)
        columns = writer.table.schema().column_names
        yield [tuple(map(row.get, columns)) for _, _, row in live.values()]
        time.sleep(chance.uniform(0, 0.2))


def spark_writer(version):
    def write(catalog, name, chance, folder):
        extra, names = [], (f"c{n}" for n in itertools.count())

        def source(first, count):
            others = "".join(f", int(id % 7) AS {column}" for column in extra)
            region = "elt(int(id % 3) + 1, 'asia', 'eu', 'us') AS region"
            total = f"int(id * {chance.randrange(1, 9)}) AS total"
            return f"SELECT id, {region}, {total}{others} FROM range({first}, {first + count})"

        def statement(change, turn):
            some = f"id % 11 = {chance.randrange(11)} AND region = '{chance.choice(REGIONS)}'"
            history = catalog.client.load_table(name).history()
            match change:
                case "append":
                    return f"INSERT INTO {name} {source(turn * 40, 40)}"
                case "update":
                    return f"UPDATE {name} SET total = total + 1 WHERE {some}"
                case "delete":
                    return f"DELETE FROM {name} WHERE {some}"
                case "merge":
                    return (
                        f"MERGE INTO {name} t USING ({source(chance.randrange(110), 9)}) s"
                        " ON t.id = s.id WHEN MATCHED AND s.id % 4 = 0 THEN DELETE"
                        " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
                    )
                case "compact":
                    return (
                        f"CALL system.rewrite_data_files('{name}', options => map('rewrite-all',"
                        f" 'true'), where => 'region = \"{chance.choice(REGIONS)}\"')"
                    )
                case "roll back":
                    earlier = chance.choice(history[-4:-1]).snapshot_id
                    return f"CALL system.set_current_snapshot('{name}', {earlier})"
            if not extra or chance.random() < 0.3:
                extra.append(next(names))
                return f"ALTER TABLE {name} ADD COLUMN {extra[-1]} int"
            old = extra.pop()
            if not (new := chance.choice([old, next(names), None])):
                return f"ALTER TABLE {name} DROP COLUMN {old}"
            extra.append(new)
            how = (
                f"ALTER COLUMN {old} TYPE bigint" if new == old else f"RENAME COLUMN {old} TO {new}"
            )
            return f"ALTER TABLE {name} {how}"

        with Spark(catalog, folder) as spark:
            spark.sql(
                f"CREATE TABLE {name} (id bigint, region string, total int) USING iceberg"
                f" PARTITIONED BY (region) TBLPROPERTIES ('format-version' = '{version}')"
            )
            changes = ["append", "update", "delete", "merge", "compact", "roll back", "alter"] * 2
            changes += ["update", "delete", "merge", "alter"]
            for turn, change in enumerate(["append"] * 3 + chance.sample(changes, len(changes))):
                mode = chance.choice(["copy-on-write", "merge-on-read", "merge-on-read"])
                if change in ("update", "delete", "merge"):
                    spark.sql(
                        f"ALTER TABLE {name} SET TBLPROPERTIES ('write.{change}.mode' = '{mode}')"
                    )
                spark.sql(statement(change, turn))
                yield spark.sql(f"SELECT * FROM {name}")

    return write


def flink_writer(catalog, name, chance, folder):
    """A key that comes twice in one commit also makes a position delete."""
    number, region, total = (f"SPLIT_INDEX(line, ',', {place})" for place in range(3))
    newest = {}
    with Flink(catalog, folder) as flink:
        flink.sql(
            f"CREATE TABLE {name} (id BIGINT NOT NULL, region STRING NOT NULL, total INT,"
            " PRIMARY KEY (id, region) NOT ENFORCED) PARTITIONED BY (region)"
            " WITH ('format-version' = '2', 'write.upsert.enabled' = 'true')"
        )
        for _ in range(8):
            rows = [
                (chance.randrange(12), chance.choice(REGIONS), chance.randrange(100))
                for _ in range(12)
            ]
            text = ";".join(",".join(map(str, row)) for row in rows)
            flink.sql(
                f"INSERT INTO {name} SELECT CAST({number} AS BIGINT), {region},"
                f" CAST({total} AS INT) FROM UNNEST(SPLIT('{text}', ';')) AS given (line)"
            )
            newest |= {row[:2]: row for row in rows}
            yield list(newest.values())


def bag(rows):
    return collections.Counter(map(tuple, rows))


def read_until(stop, sql, name, reads):
    while not stop.wait(0.04):
        try:
            rows = sql.dicts(f"SELECT *, _iceberg_snapshot_id FROM {name}")
        except (OSError, HTTPException):  # ClickHouse is down, or was killed in mid-reply
            continue
        except QueryError as error:
            if "the engine is gone" not in str(error):
                raise
            continue
        (snapshot,) = {row.pop("_iceberg_snapshot_id") for row in rows}
        reads.append((snapshot, bag(row.values() for row in rows)))


def kill_until(stop, hosts, restart, chance, kills, states, reads):
    """The pauses grow while the target lags, so that a step gets through on any machine."""
    followers, longest = [host.spawn("follow") for host in hosts], 0.5
    while not stop.wait(chance.uniform(0.05, longest)):
        longest = 0.5 if reads[-1:] == states[-1:] else longest * 1.3
        victim = chance.randrange(len(hosts))
        followers[victim].kill()
        followers[victim] = hosts[victim].spawn("follow")
        kills["follower"] += 1
        if len(states) > 3 + 8 * kills["ClickHouse"]:
            restart()
            kills["ClickHouse"] += 1
    for follower in followers:
        follower.kill()


def check_feed(sql, name, snapshots, pairs):
    for old, new in pairs:
        rows, cursor = collections.Counter(snapshots[old]), old
        while cursor != new:
            step = f"iceberg_changes_with('{name}', {cursor}, 'with-deletes, marker, until={new}')"
            for row in sql.dicts(f"SELECT * FROM eval({step})"):
                rows[row["id"], row["region"], row["total"]] += row["_iceberg_sign"]
                cursor = row["_iceberg_snapshot_id"] if row["_iceberg_marker"] else cursor
        assert rows == snapshots[new], (old, new)


@pytest.mark.parametrize(
    ("writer", "plan", "listens"),
    [
        pytest.param(plain_writer, "gateway", True, id="plain"),
        pytest.param(spark_writer(2), "auto", True, id="spark-v2", marks=pytest.mark.slow),
        pytest.param(spark_writer(3), "gateway", False, id="spark-v3", marks=pytest.mark.slow),
        pytest.param(spark_writer(3), "auto", True, id="spark-v3-auto", marks=pytest.mark.slow),
        pytest.param(flink_writer, "gateway", True, id="flink", marks=pytest.mark.slow),
        pytest.param(flink_writer, "auto", False, id="flink-auto", marks=pytest.mark.slow),
    ],
)
def test_each_read_is_a_snapshot_and_never_an_older_one(
    catalog, name, host, new_host, cleanup, tmp_path, writer, plan, listens
):
    chance = random.Random(SEED)
    changes = cleanup.enter_context(contextlib.closing(writer(catalog, name, chance, tmp_path)))
    host.configure({"plan": plan})
    start = host.listening_clickhouse if listens else host.clickhouse
    engine = start(config=Gateway(host).collection)
    server = engine if listens else cleanup.enter_context(Front(engine))
    sql, rival = Remote(server.url), new_host(host.sections["catalog.default"])
    rival.configure(host.sections["gateway"], "gateway")
    job = {"type": "mirror", "table": name, "target": name, "order-by": "id", "purge-ms": 4000}
    for each in (host, rival):
        each.configure({"url": server.url}, "clickhouse.default")
        each.configure({**job, "poll-ms": 50, "max-backoff-ms": 100}, "job.orders")

    def state(rows):
        return catalog.load(name)["metadata"]["current-snapshot-id"], bag(rows)

    states, reads, kills, stop = (
        [state(next(changes))],
        [],
        collections.Counter(),
        threading.Event(),
    )
    host.run("follow", "--once")
    totals = host.run("ddl", name, "--group-by", "region", "--sum", "total").stdout
    engine.query(totals.replace("1 MINUTE", "1 SECOND"))
    with ThreadPoolExecutor() as pool:
        killer = (stop, [host, rival], server.restart, random.Random(SEED), kills, states, reads)
        running = [
            pool.submit(read_until, stop, sql, name, reads),
            pool.submit(kill_until, *killer),
        ]

        def shows_the_head():
            return reads[-1:] == states[-1:] or any(task.done() for task in running)

        try:
            for rows in changes:
                states.append(state(rows))
                if len(states) % 3 == 0:
                    wait_until(shows_the_head, "the target shows the head", 300)
            wait_until(lambda: kills["ClickHouse"] or running[1].done(), "ClickHouse is killed")
        finally:
            stop.set()
        for task in running:
            task.result()
    wait_until(lambda: host.run("follow", "--once", status=None).returncode == 0, "it catches up")
    assert bag(row.values() for row in sql.dicts(f"SELECT * FROM {name}")) == states[-1][1]

    at = 0
    for read in reads:
        assert read in states[at:], f"after state {at}, a read gave snapshot {read[0]}"
        at = states.index(read, at)
    seen = len({snapshot for snapshot, _ in reads})
    print(f"{len(states)} states, {len(reads)} reads of {seen} snapshots, killed: {dict(kills)}")
    assert seen > 2

    expected = sql.query(f"SELECT region, count(), sum(total) FROM {name} GROUP BY 1 ORDER BY 1")
    kept = f"SELECT region, count, sum_total FROM {name}_totals ORDER BY 1"
    wait_until(lambda: sql.query(kept) == expected, "the aggregates catch up")
    sql.query(f"SYSTEM STOP VIEW {name}_totals_feed")

    snapshots = {id_: bag(row[:3] for row in rows.elements()) for id_, rows in states}
    pairs = list(itertools.permutations(snapshots, 2))
    check_feed(sql, name, snapshots, chance.sample(pairs, 6) if writer is plain_writer else pairs)
