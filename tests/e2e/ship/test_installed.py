"""The .deb, installed by dpkg: anew, and over that of an earlier release.

Each test has a mount namespace in which /etc, /usr and /var are throwaway layers, so it needs root.
There is no systemd there; a `systemctl` of ours runs the unit's command as the unit's user.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import install, tables
from harness.installed import listening_engine_on
from harness.process import Child, free_port

pytestmark = [pytest.mark.slow, pytest.mark.catalogs("icefence-s3")]

LAYERS = """
mount -t tmpfs layers "$0"
for folder in etc usr var; do
    mkdir -p "$0/$folder" "$0/work/$folder"
    mount -t overlay -o "lowerdir=/$folder,upperdir=$0/$folder,workdir=$0/work/$folder" x "/$folder"
done
touch "$0.ready"
exec sleep infinity
"""
SYSTEMCTL = """#!/bin/sh
echo "$2" >>/var/tmp/systemctl.log
[ "$2" = enable ] && exit
unit() { sed -n "s/^$1=//p" /usr/lib/systemd/system/icefence-serve.service; }
runuser -u "$(unit User)" -- $(unit ExecStart) >/var/tmp/serve.log 2>&1 &
"""


class Machine:
    def __init__(self, folder, cleanup):
        self.folder = folder
        layers = folder / "layers"
        layers.mkdir()
        # The end of the namespace's first process ends the service too.
        argv = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", LAYERS]
        self.holder = cleanup.enter_context(Child([*argv, layers], folder / "holder.log", {}))
        cleanup.callback(self.holder.kill)  # it ignores SIGTERM
        self.holder.wait_for((folder / "layers.ready").exists, "the layers are mounted")
        self.run("sh", "-c", "cat >/usr/bin/systemctl; chmod +x /usr/bin/systemctl", text=SYSTEMCTL)

    def run(self, *argv, user="root", text=None, status=0):
        spaces = f"/proc/{self.holder.pid}/ns"
        enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        words = map(str, [*enter, "runuser", "-u", user, "--", *argv])
        env = os.environ | {"PATH": "/usr/sbin:/usr/bin"}
        done = subprocess.run(list(words), input=text, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def install(self, build):
        out = Path(tempfile.mkdtemp(dir=self.folder))
        pack = ["cpack", "--config", Path(build) / "CPackConfig.cmake", "-G", "DEB", "-B", out]
        subprocess.run(pack, check=True, capture_output=True)
        self.run("dpkg", "--install", *out.glob("*.deb"))

    def engine(self, host):
        """A ClickHouse on copies of what setup wrote, whose workers are the installed ones."""
        written = self.folder / "written"
        shutil.rmtree(written, ignore_errors=True)
        self.run("cp", "-r", "/etc/clickhouse-server", written)
        worker = written / "user_scripts/icefence-udf"
        worker.parent.mkdir()
        worker.write_text(
            f"#!/bin/sh\nexec nsenter --mount=/proc/{self.holder.pid}/ns/mnt setpriv --reset-env "
            "--reuid=clickhouse --regid=clickhouse --clear-groups "
            '/var/lib/clickhouse/user_scripts/icefence-udf "$@"\n'
        )
        worker.chmod(0o755)
        return listening_engine_on(host, written)


@pytest.fixture
def machine(tmp_path, cleanup):
    if os.geteuid() != 0:
        pytest.skip("only root can install a package")
    return Machine(tmp_path, cleanup)


@pytest.fixture
def orders(catalog, namespace):
    tables.create_orders(catalog, f"{namespace}.orders", [1, 2, 3])
    return f"{namespace}.orders"


def setup_of(catalog, namespace):
    storage = [f"--set={key}={value}" for key, value in catalog.storage.properties().items()]
    return ["icefence", "setup", "--uri", catalog.uri, "--tables", f"{namespace}.*", *storage]


def choose_a_port(machine):
    section = f"\n[gateway]\nlisten = 127.0.0.1:{free_port()}\n"
    machine.run("tee", "--append", "/etc/icefence/icefence.ini", text=section)


def run_the_first_guide(machine, engine, orders):
    script = "/usr/share/doc/icefence/examples/query"
    said = machine.run("env", f"CLICKHOUSE_URL={engine.url}", script, orders, user="clickhouse")
    assert [line.split(": ")[1] for line in said.splitlines()[:4]] == ["3"] * 4
    machine.run("icefence", "doctor", orders, "--clickhouse", engine.url, user="clickhouse")


def test_setup_ends_with_a_running_service(machine, catalog, namespace, orders, new_host):
    machine.install(install.build_dir())
    choose_a_port(machine)
    setup = setup_of(catalog, namespace)
    machine.run(*setup, "--dry-run")
    machine.run("test", "-e", "/var/tmp/systemctl.log", status=1)

    said = machine.run(*setup)
    assert "The gateway is running" in said
    assert machine.run("cat", "/var/tmp/systemctl.log").split() == ["enable", "restart"]
    machine.run("icefence", "status", user="clickhouse")
    engine = machine.engine(new_host())
    assert engine.value(said.splitlines()[-1]) == 3
    run_the_first_guide(machine, engine, orders)

    machine.run(*setup, "--no-start")
    machine.run(*setup)  # changes nothing, so no query is cut off
    assert machine.run("cat", "/var/tmp/systemctl.log").split()[2:] == ["enable", "start"]
    machine.run("ln", "-sf", "false", "/usr/bin/systemctl")
    assert "NOT running" in machine.run(*setup)


def test_an_upgrade_in_place(machine, catalog, namespace, orders, new_host):
    earlier = os.environ.get("ICEFENCE_EARLIER_BUILD")
    if not earlier:
        pytest.skip("set ICEFENCE_EARLIER_BUILD to the build folder of an earlier release")
    by_eval = f"SELECT count() FROM eval(iceberg_safe_attach('{orders}'))"
    machine.install(earlier)
    machine.run(*setup_of(catalog, namespace))
    engine = machine.engine(new_host())
    assert engine.value(by_eval) == 3
    commands = [("icefence", "fence", orders), ("cat", "/etc/icefence/icefence.ini")]
    before = [machine.run(*command) for command in commands]
    version = machine.run("dpkg-query", "--show", "--showformat=${Version}", "icefence")

    machine.install(install.build_dir())
    newer = machine.run("dpkg-query", "--show", "--showformat=${Version}", "icefence")
    machine.run("dpkg", "--compare-versions", newer, "gt", version)
    assert [machine.run(*command) for command in commands] == before
    engine.restart()
    assert engine.value(by_eval) == 3

    choose_a_port(machine)
    machine.run("icefence", "setup", "--force")
    assert machine.engine(new_host()).value(by_eval) == 3  # still without the gateway
    said = machine.run("icefence", "setup", "--force", "--set", "plan=gateway")
    assert "The gateway is running" in said
    run_the_first_guide(machine, machine.engine(new_host()), orders)
