"""The child process behind `harness.clickhouse`: chDB, with one session per client connection.

It imports nothing of the harness, since it may run in another virtual environment.
"""

import contextlib
import os
import signal
import sys
import threading
from multiprocessing.connection import Listener

import chdb


def serve(client, session):
    with contextlib.suppress(EOFError, OSError):
        while True:
            sql, output_format = client.recv()
            try:
                result = session.query(sql, output_format)
                client.send((True, result.bytes() if result is not None else b""))
            except Exception as error:
                client.send((False, str(error)))


def main(address, database):
    first = chdb.connect(database)

    def shut_down(*_):
        first.close()
        os._exit(0)

    signal.signal(signal.SIGTERM, shut_down)
    with Listener(address) as listener:
        session = first
        while True:
            client = listener.accept()
            session = session or chdb.connect(database)
            threading.Thread(target=serve, args=(client, session), daemon=True).start()
            session = None


if __name__ == "__main__":
    main(*sys.argv[1:])
