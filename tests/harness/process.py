"""Child processes, free ports and waiting."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")
_reservations: list[socket.socket] = []


def free_port() -> int:
    """A loopback port that stays ours while this process lives, so a server can restart on it.

    It lies below the kernel's ephemeral range, and an abstract socket named after it keeps
    other test runs away.
    """
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0icefence-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = 90) -> T:
    """Polls until `condition` returns something true, and returns that."""
    deadline, pause = time.monotonic() + timeout, 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


def _tied_to_this_process(argv: list[str]) -> list[str]:
    # The signal comes when the starting *thread* ends, so only the main thread may ask for it.
    if threading.current_thread() is threading.main_thread() and shutil.which("setpriv"):
        return ["setpriv", "--pdeathsig", "KILL", *argv]
    return argv


class Closing:
    """Makes a class with a `close` method a context manager."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Child(Closing):
    """A running process in a group of its own. Its output is appended to `log`.

    `env` adds to our environment; other keywords go to `subprocess.Popen`.
    """

    def __init__(
        self,
        argv: Sequence[object],
        log: Path,
        env: Mapping[str, str] | None = None,
        **popen: Any,
    ) -> None:
        self.argv = [str(word) for word in argv]
        self.log = log
        self._options = {"env": {**os.environ, **(env or {})}, "stdin": subprocess.DEVNULL, **popen}
        log.parent.mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self) -> None:
        """Starts the command, also again after `kill` or `close`."""
        with self.log.open("ab") as log:
            options: dict[str, Any] = {"stdout": log, "stderr": log, **self._options}
            argv = _tied_to_this_process(self.argv)
            self.process = subprocess.Popen(argv, start_new_session=True, **options)

    @property
    def pid(self) -> int:
        return self.process.pid

    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def memory_kib(self, field: str = "VmRSS") -> int:
        """A line of /proc/PID/status: VmRSS is resident memory, VmHWM its peak."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0])

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        """Like `wait_until`, but fails at once, with the log, if the process ends."""

        def check() -> T | None:
            if not self.running():
                raise RuntimeError(f"{self.argv[0]} ended before {what}:\n{self.output()[-4000:]}")
            return condition()

        return wait_until(check, f"{what} (see {self.log})")

    def send_signal(self, number: int) -> None:
        """Signals the whole group, unless the process is gone and its id free for reuse."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        """Asks the process to end, so that leak checks run, and kills it if it will not."""
        self.send_signal(signal.SIGTERM)
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.kill()
