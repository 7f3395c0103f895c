"""Root administers a host whose workers run as another user, and must not lock them out."""

import os
import pwd
import re
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import install, tables
from harness.process import free_port

pytestmark = [pytest.mark.sanitize, pytest.mark.catalogs("icefence")]

NOBODY = pwd.getpwnam("nobody")
COLLECTION = "etc/config.d/icefence_collection.xml"


class Site:
    """An installation that ClickHouse's user, here nobody, can reach."""

    def __init__(self, folder):
        self.folder = folder
        folder.chmod(0o755)
        for program in ("icefence", "icefence-udf"):
            shutil.copy(install.binary(program), folder)

    def run(self, *arguments, status=0):
        """Runs icefence as root, on a hardened host."""
        argv = [self.folder / "icefence", *arguments, "--config", "icefence.ini"]
        done = subprocess.run(argv, capture_output=True, text=True, cwd=self.folder, umask=0o077)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def setup(self, *arguments, status=0):
        places = ("--state-dir", "state", "--clickhouse-dir", "etc", "--scripts-dir", "scripts")
        return self.run("setup", *places, *arguments, status=status)


@pytest.fixture
def site(catalog):
    if os.geteuid() != 0:
        pytest.skip("only root can give files to another user")
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        settings = [f"--set={key}={value}" for key, value in catalog.settings().items()]
        settings.append("--set=plan=auto")  # no gateway runs here
        assert "cannot" not in site.setup("--owner", "nobody", *settings)
        config, unused = site.folder / "icefence.ini", f"listen = 127.0.0.1:{free_port()}"
        text = re.sub(r"(?m)^listen = .*\n", "", config.read_text())
        config.write_text(text.replace("[gateway]\n", f"[gateway]\n{unused}\n"))
        yield site


def test_what_root_leaves_in_the_state_folder_is_the_owners(site, catalog, namespace):
    tables.create_orders(catalog, f"{namespace}.orders", [1])
    for command in ("doctor", "gc", "expire"):
        site.run(command, f"{namespace}.orders")
    made = list((site.folder / "state").rglob("*"))
    assert {".json", ".lock"} <= {path.suffix for path in made}
    assert {path.stat().st_uid for path in made} == {NOBODY.pw_uid}


def test_a_later_setup_needs_no_owner(site):
    site.setup("--warehouse", "lake")
    config = (site.folder / "icefence.ini").stat()
    assert (config.st_gid, stat.S_IMODE(config.st_mode)) == (NOBODY.pw_gid, 0o640)


@pytest.mark.parametrize("closed", ["keys", "keys/token"])
def test_a_secret_that_only_root_can_read_is_named(site, closed):
    secret = site.folder / "keys/token"
    secret.parent.mkdir()
    secret.write_text("secret")
    secret.parent.chmod(0o755)
    secret.chmod(0o644)
    assert "cannot" not in site.setup("--set", "token.file=keys/token") + site.run("doctor")
    (site.folder / closed).chmod(0o700)
    for said in (site.setup(), site.run("doctor")):
        assert "ClickHouse's user cannot read" in said
        assert str(secret) in said


def test_a_worker_out_of_reach_is_named(site):
    (site.folder / "icefence-udf").chmod(0o700)
    assert f"cannot run {site.folder}/icefence-udf" in site.setup()


def test_a_link_in_clickhouses_folder_opens_no_file_of_roots(site):
    private, link = site.folder / "private", site.folder / COLLECTION
    private.touch(0o600)
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(private)
    os.chown(link.parent, NOBODY.pw_uid, NOBODY.pw_gid)
    assert "remove the link" in site.setup("--force", status=1)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    os.chown(link.parent, 0, 0)
    assert f"protect  {link}" in site.setup()
