"""An engine on the files that `icefence setup` wrote, in place of those of the checkout."""

import shutil
from pathlib import Path
from typing import Any, TypeVar

from harness.clickhouse import ClickHouse
from harness.host import Host
from harness.listening import ListeningClickHouse
from harness.worker import XML_CONFIG

Engine = TypeVar("Engine", ClickHouse, ListeningClickHouse)


def engine_on(host: Host, written: Path, **options: Any) -> ClickHouse:
    """`written` was setup's --clickhouse-dir, and holds its --scripts-dir as user_scripts."""
    return _install(host.clickhouse(profile=False, **options), written)


def listening_engine_on(host: Host, written: Path) -> ListeningClickHouse:
    return _install(host.listening_clickhouse(profile=False), written)


def _install(engine: Engine, written: Path) -> Engine:
    engine.kill()
    shutil.rmtree(engine.folder / "user_scripts")
    shutil.copytree(written, engine.folder, symlinks=True, dirs_exist_ok=True)
    for name, old, new in [
        ("config.xml", str(XML_CONFIG), str(engine.folder)),
        ("users.xml", "<profile>default<", "<profile>icefence<"),
    ]:
        path = engine.folder / name
        path.write_text(path.read_text().replace(old, new))
    engine.restart()
    return engine
