"""Finds our programs, and installs third-party peers in a cache that all checkouts share."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SEAWEEDFS = "seaweedfs=4.18"
MINIO = "minio-server=2025.01.20.14.49.07"
AZURITE = "azurite@3.37.0"


class Missing(Exception):
    """A peer cannot be had on this machine. A test skips on it, except in CI."""


def cache_dir() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("ICEFENCE_CACHE") or base / "icefence")


def build_dir() -> Path:
    return ROOT / os.environ.get("ICEFENCE_BUILD", "build")


def binary(name: str) -> Path:
    """One of our programs. Its absence is an error, never a reason to skip."""
    path = build_dir() / "bin" / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built; run cmake --build {build_dir()}")
    return path


def tool(purpose: str, *names: str) -> str:
    """The first of `names` that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise Missing(f"{purpose} needs {' or '.join(names)} on PATH")


def run_installer(*argv: str | Path) -> None:
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise Missing(f"{' '.join(map(str, argv))} failed:\n{done.stdout[-2000:]}")


def cached(name: str, recipe: str, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` makes, once per name and recipe, under a lock."""
    folder = cache_dir() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / ".complete").touch()
    return folder


def from_conda(package: str) -> Path:
    """The folder of the programs of a conda-forge package, given as NAME=VERSION."""
    name = package.partition("=")[0]

    def fill(folder: Path) -> None:
        conda = tool(name, "micromamba", "mamba", "conda")
        run_installer(conda, "create", "-y", "-q", "-p", folder, "-c", "conda-forge", package)

    return cached(name, package, fill) / "bin"


def weed() -> Path:
    """The SeaweedFS program."""
    return from_conda(SEAWEEDFS) / "weed"


def azurite() -> Path:
    """The Blob service of Azure's emulator."""

    def fill(folder: Path) -> None:
        npm = tool("Azurite", "npm")
        run_installer(npm, "install", "--prefix", folder, "--ignore-scripts", "--no-audit", AZURITE)

    return cached("azurite", AZURITE, fill) / "node_modules/.bin/azurite-blob"


def promtool() -> Path:
    """Prometheus' checker. Its package is only unpacked, as installing it would start a server."""

    def fill(folder: Path) -> None:
        folder.mkdir()
        run_installer("env", "-C", folder, tool("promtool", "apt-get"), "download", "prometheus")
        (package,) = folder.glob("*.deb")
        run_installer("dpkg-deb", "--extract", package, folder)

    return cached("promtool", "Debian's prometheus", fill) / "usr/bin/promtool"


def java_classpath(project: Path) -> str:
    """Fetches the dependencies of `project`/pom.xml and compiles the Java files beside it."""
    pom, sources = project / "pom.xml", sorted(project.glob("*.java"))

    def fill(folder: Path) -> None:
        mvn, javac = tool("A Java peer", "mvn"), tool("A Java peer", "javac")
        goal = "dependency:copy-dependencies"
        run_installer(mvn, "-q", "-B", "-f", pom, goal, f"-DoutputDirectory={folder}/lib")
        if sources:
            run_installer(javac, "-cp", f"{folder}/lib/*", "-d", folder / "classes", *sources)

    folder = cached("java", "".join(path.read_text() for path in [pom, *sources]), fill)
    return f"{folder}/classes:{folder}/lib/*"


def python_with(*requirements: str) -> Path:
    """The interpreter of a separate environment, such as one with an older ClickHouse."""

    def fill(folder: Path) -> None:
        run_installer(sys.executable, "-m", "venv", folder)
        run_installer(folder / "bin" / "pip", "install", "--quiet", *requirements)

    return cached("python", " ".join(requirements), fill) / "bin" / "python"
