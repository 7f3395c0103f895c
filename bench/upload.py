"""Uploads one large file with `icefence ingest` and with rclone, to the same store.

Our time includes the commit. rclone is tuned to our eight parts of 16 MiB at once, and is spared
its extra pass over the whole file, so that both sides send an MD5 with each part and no more.
"""

import contextlib
import functools
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from common import Report, interleave, options, workspace
from distance import at_distance
from harness import install
from harness.catalog import Catalog
from harness.host import Host
from harness.storage import S3Storage

RCLONE = "rclone=1.73"
SCHEMA = pa.schema([("payload", pa.binary())])
GROUP_MIB = 64


def write_file(path: Path, mib: int) -> None:
    group = pa.table([[os.urandom(1 << 20) for _ in range(GROUP_MIB)]], schema=SCHEMA)
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(path, SCHEMA, **plain) as writer:
        for _ in range(mib // GROUP_MIB):
            writer.write_table(group)


def run(argv: list[object], env: dict[str, str], peaks: list[float]) -> None:
    """Notes the peak resident memory in MiB. Our own wait4 would report that of this process."""
    words = [install.tool("This benchmark", "time"), "-f", "%M", *map(str, argv)]
    done = subprocess.run(words, env=os.environ | env, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    peaks.append(int(done.stderr.split()[-1]) / 1024)


def empty_store(catalog: Catalog, size: int) -> None:
    """Checks and deletes the last upload, so that the disk does not fill."""
    assert isinstance(catalog.storage, S3Storage)
    client = catalog.storage.client
    for item in client.list_objects_v2(Bucket="data").get("Contents", []):
        if item["Key"].endswith(".parquet"):
            assert item["Size"] == size
            client.delete_object(Bucket="data", Key=item["Key"])
    os.sync()


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--delays", type=int, nargs="+", default=[0, 30], metavar="MS")
    chosen = parser.parse_args()
    mib = 128 if chosen.quick else 5 << 10
    report = Report("upload", chosen.quick)
    rclone = install.from_conda(RCLONE) / "rclone"
    with workspace() as (folder, peers), contextlib.ExitStack() as stack:
        catalog, store = peers.catalog("icefence-minio"), peers.minio.storage
        name = f"{catalog.new_namespace()}.blobs"
        catalog.client.create_table(name, SCHEMA)
        write_file(file := folder / "large.parquet", mib)
        host = stack.enter_context(Host(folder / "host", catalog.settings()))
        tidy = functools.partial(empty_store, catalog, file.stat().st_size)
        for delay in chosen.delays:
            endpoint = at_distance(stack, folder, store.endpoint, delay)
            host.configure({"s3.endpoint": endpoint})
            commands: dict[str, list[object]] = {
                "icefence": [install.binary("icefence"), "ingest", name, file],
                "rclone": [
                    *(rclone, "copyto", file, ":s3:data/rclone.parquet", "--config", "/dev/null"),
                    *("--s3-provider", "Minio", "--s3-endpoint", endpoint, "--s3-env-auth"),
                    *("--s3-chunk-size", "16M", "--s3-upload-concurrency", 8),
                    *("--s3-disable-checksum", "--ignore-checksum", "--s3-no-check-bucket"),
                ],
            }
            env = host.env | store.environment() | {"AWS_ENDPOINT_URL": endpoint}
            peaks: dict[str, list[float]] = {side: [] for side in commands}
            sides = {s: functools.partial(run, commands[s], env, peaks[s]) for s in commands}
            times = interleave(sides, chosen.rounds, warmup=0, before_each=tidy)
            tidy()
            speeds = {side: mib * 1000 / times[side].p50 for side in sides}
            report.row(
                f"One file of {mib:,} MiB, to MinIO",
                {
                    "Delay ms": delay,
                    "Rounds": chosen.rounds,
                    **{f"{side} MiB/s": speeds[side] for side in sides},
                    "Speed ratio": speeds["icefence"] / speeds["rclone"],
                    **{f"{side} peak MiB": max(peaks[side]) for side in sides},
                },
            )


if __name__ == "__main__":
    main()
