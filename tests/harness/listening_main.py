"""The child process behind `harness.listening`. It loads the engine as a library, and runs one
query that opens the ports and then sleeps. Its arguments are the library and the engine's flags.
"""

import ctypes
import sys

LISTEN = (
    "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;"
    " SELECT sum(sleepEachRow(1)) FROM numbers(1000000) SETTINGS max_block_size = 1,"
    " max_execution_time = 0, max_rows_to_read = 0, max_bytes_to_read = 0 FORMAT Null"
)


class Result(ctypes.Structure):
    """The library's `local_result_v2`."""

    _fields_ = (("rows_and_statistics", ctypes.c_uint64 * 6), ("error", ctypes.c_char_p))


def main(library, *flags):
    run = ctypes.CDLL(library).query_stable_v2
    run.restype = ctypes.POINTER(Result)
    argv = [word.encode() for word in ("clickhouse", *flags, f"--query={LISTEN}")]
    result = run(len(argv), (ctypes.c_char_p * len(argv))(*argv))
    sys.exit(f"the engine stopped: {result and result.contents.error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
