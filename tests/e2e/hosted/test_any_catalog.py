"""What any catalog may ask for: a wait, a table's own token, and planning on the server."""

import itertools
import time

import pytest

from harness import faults
from harness.commits import COMMIT, LOAD
from harness.web import Reply

pytestmark = [pytest.mark.catalogs("icefence"), pytest.mark.sanitize]


def busy(status, wait):
    return Reply.of({"message": "busy"}, status, {"Retry-After": str(wait)})


@pytest.mark.parametrize("status", [429, 503])
def test_a_commit_waits_as_retry_after_asks(target, host, proxy, status):
    times = []
    proxy.on(*COMMIT, lambda *_: times.append(time.monotonic()) or busy(status, 1))
    proxy.on(*COMMIT, faults.before(lambda: times.append(time.monotonic())))
    host.run("register", target.name, target.stage([1]))
    assert times[1] - times[0] >= 1
    target.check([1])


@pytest.mark.parametrize(("status", "exit_status"), [(429, 1), (503, 3)])
def test_a_wait_past_the_deadline_ends_the_commit(target, host, proxy, status, exit_status):
    proxy.on(*COMMIT, busy(status, 3600))
    said = host.run("register", target.name, target.stage([1]), status=exit_status).stderr
    assert "asks for a wait of 3600 s" in said
    assert len(proxy.seen(*COMMIT)) == 1
    assert target.ids() == []


def test_a_commit_carries_its_tables_token(target, host, proxy):
    tokens = (f"table-secret-{n}" for n in itertools.count())
    give = faults.edit_json(lambda reply: reply.update(config={"token": next(tokens)}))
    proxy.on(*LOAD, give, times=None)
    proxy.on(*COMMIT, Reply.error(401, "expired"))
    host.configure({"token": "our-own-token"})
    host.run("register", target.name, target.stage([1]))

    def bearers(route):
        return [request.headers["Authorization"].split()[1] for request in proxy.seen(*route)]

    assert bearers(COMMIT) == ["table-secret-0", "table-secret-1"]
    assert set(bearers(LOAD)) == {"our-own-token"}
    target.check([1])

    proxy.on(*COMMIT, lambda request, _: Reply.error(403, request.headers["Authorization"]))
    done = host.run("register", target.name, target.stage([2]), "--verbose", status=1)
    assert "Bearer ***" in done.stderr
    assert "table-secret" not in done.stderr


@pytest.mark.parametrize(
    ("of_catalog", "of_table", "refused"),
    [(None, "server", True), ("SERVER", None, True), ("server", "client", False)],
)
def test_planning_on_the_server_is_refused(target, host, proxy, of_catalog, of_table, refused):
    def state(member, mode):
        stated = {"scan-planning-mode": mode} if mode else {}
        return faults.edit_json(lambda reply: reply.setdefault(member, {}).update(stated))

    target.rival([1])
    proxy.on("GET", "/v1/config", state("defaults", of_catalog), times=None)
    proxy.on(*LOAD, state("config", of_table), times=None)
    for command in ("attach", "doctor"):
        done = host.run(command, target.name, status=int(refused))
        assert ("scan-planning-mode" in done.stdout + done.stderr) == refused
