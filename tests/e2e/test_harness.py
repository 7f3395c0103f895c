"""The harness itself, where a fault in it would let other tests pass for no reason."""

import os
import subprocess

import pytest

from harness import faults, isolation
from harness.web import Reply, fetch


def test_faults_decide_whether_a_request_lands(scripted, new_proxy):
    proxy = new_proxy(scripted.url)
    url = f"{proxy.url}/v1/config"
    proxy.on("GET", "config", Reply.error(503))
    proxy.on("GET", "config", faults.applied(faults.reset))
    proxy.on("GET", "config", late := faults.Hold(then=Reply.error(504)))

    assert (fetch("GET", url).status, len(scripted.requests)) == (503, 0)
    with pytest.raises(ConnectionResetError, match="reset by peer"):
        fetch("GET", url)
    assert (fetch("GET", url).status, len(scripted.requests)) == (504, 1)
    assert (late.deliver().status, len(scripted.requests)) == (200, 2)
    assert fetch("GET", url).json() == scripted.config


@pytest.mark.parametrize(
    "fault", ["return 0x7fffffff + argc;", "volatile char *p = malloc(1); return p[argc];"]
)
def test_a_sanitizer_report_is_noticed(fault, tmp_path, sanitizer_reports):
    source = f"#include <stdlib.h>\nint main(int argc, char **argv) {{ {fault} }}"
    compile_it = ["cc", "-fsanitize=address,undefined", "-xc", "-", "-o", tmp_path / "faulty"]
    subprocess.run(compile_it, input=source, text=True, check=True)
    subprocess.run(tmp_path / "faulty", capture_output=True)
    assert "Sanitizer" in sanitizer_reports.take()


@pytest.mark.parametrize("name", isolation.ADDRESSES)
def test_a_child_that_could_reach_a_cloud_is_not_started(name):
    env = {key: value for key, value in os.environ.items() if key != name}
    with pytest.raises(isolation.ReachesOut, match=name):
        subprocess.run(["true"], env=env)
