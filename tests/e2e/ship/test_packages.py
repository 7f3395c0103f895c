"""The tarball and the .deb, unpacked far from the checkout."""

import gzip
import os
import re
import subprocess

import pyarrow.parquet as pq
import pytest

from harness import install, tables
from harness.storage import local_path

EXAMPLE = install.ROOT / "examples/commit.c"


def run(*argv, **env):
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | env, cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pack(generator, folder):
    run(
        "cpack",
        "--config",
        install.build_dir() / "CPackConfig.cmake",
        "-G",
        generator,
        "-B",
        folder,
    )
    (package,) = folder.glob("icefence*.*")
    return package


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    tarball = pack("TGZ", tmp_path_factory.mktemp("tarball"))
    run("tar", "-xf", tarball, "-C", folder, "--strip-components=1")
    return folder


def test_the_shared_object_exports_exactly_the_header(prefix):
    (library,) = prefix.glob("lib*/**/libicefence.so.0")
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    header = (prefix / "include/icefence.h").read_text()
    declared = re.findall(r"^ICEFENCE_API [^(]*?(\w+)\(", header, re.MULTILINE)
    assert "icefence_head" in declared
    assert sorted(exported) == sorted(declared)


@pytest.mark.parametrize(
    ("source", "installed"),
    [
        ("packaging/prometheus", "share/icefence/prometheus"),
        ("packaging/systemd", "lib/systemd/system"),
        ("xml_config", "share/icefence/xml_config"),
        ("docs", "share/doc/icefence/docs"),
    ],
)
def test_a_folder_is_installed_whole(prefix, source, installed):
    run("diff", "--recursive", install.ROOT / source, prefix / installed)


def test_a_worker_needs_nothing_else_of_ours(prefix):
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", prefix / "bin/icefence-udf"))
    assert any(name.startswith("libcurl") for name in needed)
    assert not any("icefence" in name for name in needed)


@pytest.mark.catalogs("icefence")
def test_a_program_built_with_pkg_config_commits_and_resolves(
    prefix, catalog, namespace, host, tmp_path
):
    (pc,) = prefix.rglob("icefence.pc")
    flags = run("pkg-config", "--cflags", "--libs", "icefence", PKG_CONFIG_PATH=pc.parent).split()
    run("cc", "-std=c99", "-Wall", "-Werror", EXAMPLE, *flags, "-o", tmp_path / "commit")
    name = f"{namespace}.orders"
    table = tables.create_orders(catalog, name, [1])
    file = local_path(table.location()) / "more.parquet"
    pq.write_table(tables.orders([2, 3]), file)

    said = run(tmp_path / "commit", name, "b1", file, LD_LIBRARY_PATH=pc.parents[1], **host.env)
    assert [row["id"] for row in tables.rows(table)] == [1, 2, 3]
    assert said == f"added 2 rows; snapshot {tables.head_id(table)} has 3\n"


def test_cmake_finds_the_library(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\n"
        "find_package(icefence 0.1 REQUIRED)\n"
        f"add_executable(commit {EXAMPLE})\ntarget_link_libraries(commit icefence::icefence)\n"
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert subprocess.run(tmp_path / "build/commit", capture_output=True).returncode == 2


def test_every_command_has_a_man_page_with_its_options(prefix):
    install.tool("Making man pages", "help2man")
    commands = [source.stem.removeprefix("cmd_") for source in install.ROOT.glob("cli/cmd_*.c")]
    helps = {command: run(prefix / "bin/icefence", "help", command) for command in commands}
    helps["catalog"] = run(prefix / "bin/icefence-catalog", "--help")
    for command, help_text in helps.items():
        page = gzip.decompress((prefix / f"share/man/man1/icefence-{command}.1.gz").read_bytes())
        options = re.findall(r"^  (--[\w-]+) ", help_text, re.MULTILINE)
        assert options
        for option in options:
            assert f".TP\n\\fB{option}\\fR" in page.decode().replace("\\-", "-")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("icefence se", "setup serve"),
        ("icefence --config head.ini fen", "fence"),
        ("icefence fence shop.orders --r", "--reset"),
        ("icefence setup --from ", ""),
        ("icefence-catalog --tls", "--tls-cert --tls-key"),
    ],
)
def test_completion(prefix, line, expected):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _icefence "$1"; '
    file = prefix / "share/bash-completion/completions/icefence"
    path = f"{prefix}/bin:{os.environ['PATH']}"
    said = run("bash", "-c", script + 'echo "${COMPREPLY[*]}"', file, *line.split(" "), PATH=path)
    assert said.strip() == expected


def test_the_deb_adds_the_config_as_conffiles_and_owns_no_state(prefix, tmp_path):
    install.tool("Building a .deb", "dpkg-shlibdeps")
    deb, root = pack("DEB", tmp_path), tmp_path / "root"
    run("dpkg-deb", "--extract", deb, root)

    def files(folder):
        return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}

    conffiles = {line[1:] for line in run("dpkg-deb", "--info", deb, "conffiles").split()}
    assert "etc/icefence/icefence.ini" in conffiles
    assert files(root) == {f"usr/{name}" for name in files(prefix)} | conffiles
    assert "libcurl" in run("dpkg-deb", "--field", deb, "Depends")


def test_the_readmes_package_lists_bring_every_library_that_the_server_can_use():
    groups = (install.ROOT / "scripts/packages.txt").read_text()
    listed = "".join(re.findall(r"^\[(?:build|packaging)\]([^[]*)", groups, re.M))
    server = (install.ROOT / "server/CMakeLists.txt").read_text()
    wanted = re.findall(r"pkg_check_modules\((\w+)", server)
    assert wanted
    assert [name for name in wanted if not re.search(rf"{name}\d?-dev", listed)] == []
