"""Apache Iceberg's REST Compatibility Kit, for tables and views."""

import subprocess
from xml.etree import ElementTree

import pytest

from harness import install
from harness.peers import start_icefence

# With the least number of tests that must have run, so that a kit that finds none cannot pass.
SUITES = {"RESTCompatibilityKitCatalogTests": 90, "RESTCompatibilityKitViewCatalogTests": 45}


@pytest.mark.timeout(900)
def test_the_kit_passes(tmp_path, cleanup):
    classpath = install.java_classpath(install.ROOT / "tests/harness/rck")
    # The kit has two locations built in, and makes others in the JVM's temporary folder.
    allowed = [f"--allow-location={folder}" for folder in ("/tmp/ns", "/tmp/newdb", tmp_path)]
    catalog = start_icefence(tmp_path, None, *allowed)
    cleanup.enter_context(catalog.child)
    argv = [
        install.tool("The compatibility kit", "java"),
        *("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classpath),
        *("-Drck.local=false", "-Drck.requires-namespace-create=true"),
        "-Drck.supports-names-with-dot=true",
        *(f"-Duri={catalog.uri}", f"-Djava.io.tmpdir={tmp_path}"),
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
        *("org.junit.platform.console.ConsoleLauncher", "execute", "--disable-ansi-colors"),
        *(f"--select-class=org.apache.iceberg.rest.{suite}" for suite in SUITES),
        *("--details=summary", f"--reports-dir={tmp_path}/reports"),
    ]
    run = subprocess.run(argv, capture_output=True, text=True)
    report = tmp_path / "reports/TEST-junit-jupiter.xml"
    assert report.exists(), run.stdout + run.stderr

    cases = list(ElementTree.parse(report).iter("testcase"))
    failures = [
        f"{case.get('name')}: {problem.text[:700]}"
        for case in cases
        for problem in [*case.iter("failure"), *case.iter("error")]
    ]
    assert not failures, "\n\n".join(failures)
    assert run.returncode == 0, run.stdout[-4000:]
    ran = [case.get("classname") for case in cases if case.find("skipped") is None]
    for suite, least in SUITES.items():
        assert ran.count(f"org.apache.iceberg.rest.{suite}") >= least
