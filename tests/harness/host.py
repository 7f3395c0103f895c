"""One installation of icefence: its config file, its state folder and its programs."""

import contextlib
import itertools
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness import install, isolation, listening
from harness.clickhouse import ClickHouse
from harness.process import Child, Closing
from harness.worker import Worker


class Host(Closing):
    """`settings` become the section [catalog.default]. Closing ends all that it started."""

    def __init__(self, folder: Path, settings: Mapping[str, object] | None = None) -> None:
        self.folder = folder
        self.config = folder / "icefence.ini"
        self.state_dir = folder / "state"
        self.env = {"ICEFENCE_CONFIG": str(self.config), **isolation.NO_CLOUD_STORE}
        self.sections: dict[str, dict[str, object]] = {}
        self._running = contextlib.ExitStack()
        self._serial = itertools.count()
        self.state_dir.mkdir(parents=True, exist_ok=True)
        self.configure({"state-dir": self.state_dir}, "icefence")
        if settings is not None:
            self.configure(settings)

    def configure(self, settings: Mapping[str, object], section: str = "catalog.default") -> None:
        """Adds to a section and rewrites the file. A value of None removes the key."""
        merged = {**self.sections.get(section, {}), **settings}
        self.sections[section] = {key: value for key, value in merged.items() if value is not None}
        lines = []
        for name, keys in self.sections.items():
            lines += [f"[{name}]", *(f"{key} = {value}" for key, value in keys.items()), ""]
        self.config.write_text("\n".join(lines))

    def run(
        self, *arguments: object, status: int | None = 0, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Runs `icefence`, which must exit with `status` unless that is None."""
        argv = [str(word) for word in (install.binary("icefence"), *arguments)]
        env = {**os.environ, **self.env}
        done = subprocess.run(argv, input=stdin, env=env, capture_output=True, text=True)
        if status is not None and done.returncode != status:
            said = done.stdout + done.stderr
            raise AssertionError(f"{argv[1:]} exited with {done.returncode}, not {status}:\n{said}")
        return done

    def json(self, *arguments: object) -> Any:
        """Runs `icefence` with --json."""
        return json.loads(self.run(*arguments, "--json").stdout)

    def refusal(self, *arguments: object) -> str:
        """Runs `icefence`, which must fail with one line and no output, and returns that line."""
        done = self.run(*arguments, status=1)
        if done.stdout or len(done.stderr.splitlines()) != 1:
            raise AssertionError(f"expected one line on stderr, got {done.stdout + done.stderr!r}")
        return done.stderr.strip()

    def spawn(self, *arguments: object, **popen: Any) -> Child:
        """Starts `icefence` in the background."""
        argv = [install.binary("icefence"), *arguments]
        return self._running.enter_context(Child(argv, self._log("cli"), self.env, **popen))

    def worker(self, function: str = "iceberg_head") -> Worker:
        return self._running.enter_context(Worker(function, self.env, self._log(function)))

    def clickhouse(self, **options: Any) -> ClickHouse:
        """Starts an engine whose workers use this host's config. See `ClickHouse` for options."""
        folder = self.folder / f"clickhouse-{next(self._serial)}"
        return self._running.enter_context(ClickHouse(folder, self.env, **options))

    def listening_clickhouse(self, **options: Any) -> listening.ListeningClickHouse:
        """The same with real ports. See `ListeningClickHouse` for options."""
        folder = self.folder / f"clickhouse-{next(self._serial)}"
        engine = listening.ListeningClickHouse(folder, self.env, **options)
        return self._running.enter_context(engine)

    def clickhouse_cluster(self, **options: Any) -> list[listening.ListeningClickHouse]:
        """Two of those, as the cluster `listening.CLUSTER`."""
        folder = self.folder / f"cluster-{next(self._serial)}"
        return self._running.enter_context(listening.cluster(folder, self.env, **options))

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}-{next(self._serial)}.log"

    def close(self) -> None:
        self._running.close()
