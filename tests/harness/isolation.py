"""Keeps every test away from the clouds' metadata services, and from its user's own credentials.

`install` points this process's environment, which children inherit, at a loopback port that
refuses connections. It then checks the environment of every child before that child starts.
"""

import os
import socket
import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))
CLOSED = f"127.0.0.1:{_closed.getsockname()[1]}"

ADDRESSES = {
    "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{CLOSED}",
    "AWS_ENDPOINT_URL_STS": f"http://{CLOSED}",
    "GCE_METADATA_HOST": CLOSED,
    "GCE_METADATA_IP": CLOSED,
    "AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://{CLOSED}",
    "AZURE_AUTHORITY_HOST": f"http://{CLOSED}",
}
"""The variables without which a program would use a cloud's own address."""

NO_CLOUD_STORE = {"https_proxy": f"http://{CLOSED}", "no_proxy": "127.0.0.1,localhost"}
"""For our programs, so that a test which names no endpoint reaches no cloud's store either."""

_OPTIONAL_ADDRESSES = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "IDENTITY_ENDPOINT")
_FOREIGN = ("AWS_", "AZURE_", "GCE_", "GOOGLE_APPLICATION_", "IDENTITY_", "MSI_")
_MARK = "ICEFENCE_TEST_ISOLATED"


class ReachesOut(AssertionError):
    """A child's environment would let it ask a real metadata service."""


def check(env: Mapping[str, str]) -> None:
    for name in [*ADDRESSES, *(name for name in _OPTIONAL_ADDRESSES if env.get(name))]:
        if urlsplit("//" + env.get(name, "").split("://")[-1]).hostname != "127.0.0.1":
            raise ReachesOut(f"{name} must name 127.0.0.1; build on os.environ")
    if env.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"):
        raise ReachesOut("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI is relative to a real address")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen":
        check(os.environ if arguments[3] is None else arguments[3])


def install() -> None:
    # A child that imports the harness too keeps what its test gave it.
    if _MARK not in os.environ:
        for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
            del os.environ[name]
        os.environ.update(
            ADDRESSES,
            AWS_EC2_METADATA_DISABLED="true",
            AWS_CONFIG_FILE="/nonexistent/aws-config",
            AWS_SHARED_CREDENTIALS_FILE="/nonexistent/aws-credentials",
            CLOUDSDK_CONFIG="/nonexistent/gcloud",
        )
        os.environ[_MARK] = "true"
    sys.addaudithook(_audit)
