"""`icefence status`, the metrics that it reads, the alert rules over them, and the overview."""

import json
import re
import signal
import subprocess

import pytest

from harness import faults, install
from harness.commits import COMMIT
from harness.gateway import Gateway
from harness.process import accepts, free_port, wait_until
from harness.web import fetch

pytestmark = pytest.mark.catalogs("icefence")
RULES = install.ROOT / "packaging/prometheus/icefence.rules.yml"


def survey(host, status=None):
    return json.loads(host.run("status", "--json", status=status).stdout)


def job_states(host):
    return {job["type"]: job["state"] for job in survey(host)["jobs"]}


def promtool(*arguments, **options):
    argv = [install.promtool(), *arguments]
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def upkeep(host, target):
    """A job that succeeds without ClickHouse, for which nothing listens."""
    host.configure({"url": f"http://127.0.0.1:{free_port()}"}, "clickhouse.default")
    host.configure({"type": "maintain", "table": target.name, "compact": "false"}, 'job.up"keep')


def test_the_overview_lists_every_command_once_under_a_heading(host):
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", host.run("--help").stdout, re.M)
    listed = {title: re.findall(r"^  (\w+) ", lines, re.M) for title, lines in sections}
    commands = [source.stem.removeprefix("cmd_") for source in install.ROOT.glob("cli/cmd_*.c")]
    assert sorted(name for names in listed.values() for name in names) == sorted(commands)
    assert listed["Set up and run a host"][0] == "setup"
    assert "export" in listed["Write rows"]
    assert "compact" in listed["Keep tables healthy"]


@pytest.mark.sanitize
def test_the_gateway_is_absent_running_outdated_or_down(host):
    assert survey(host, 0)["gateway"]["state"] == "absent"
    assert list(host.state_dir.iterdir()) == []
    gateway = Gateway(host)
    assert host.run("status").stdout == (
        f"gateway: running; {gateway.url.removeprefix('http://')}\ncommits of unknown outcome: 0\n"
    )
    host.configure({"sql.tables": "other.*"})
    assert re.match("gateway: outdated; .*restart it", host.run("status", status=1).stdout)
    gateway.close()
    assert survey(host, 0)["gateway"]["state"] == "down"
    host.configure({"plan": "gateway"})
    assert re.match("gateway: down; .*icefence serve", host.run("status", status=1).stdout)


@pytest.mark.sanitize
def test_every_type_of_job_is_shown(host, target, upkeep):
    jobs = {kind: {"target": f"db.{kind}"} for kind in ("attach", "append", "mirror")}
    jobs |= {"refresh": {"views": "db.view"}, "export": {"source": "db.rows", "cursor": "id"}}
    for kind, keys in jobs.items():
        host.configure({"type": kind, "table": target.name, **keys}, f"job.{kind}")
    types = re.findall(r"^ +X\((\w+)\)", (install.ROOT / "lib/follow/job_type.h").read_text(), re.M)
    assert job_states(host) == dict.fromkeys(types, "stopped")

    Gateway(host)
    expected = {**dict.fromkeys(jobs, "failing"), "maintain": "running"}
    wait_until(lambda: job_states(host) == expected, "the jobs that need ClickHouse fail")
    said = host.run("status", status=1).stdout
    assert re.search(
        r'^maintain job up"keep: running; lag [\d.]+ s, polls every 600 s$', said, re.M
    )
    assert re.search(
        r"^mirror job mirror: failing; lag [\d.]+ s.*\n  ClickHouse .*connect", said, re.M
    )

    host.configure({"type": "attach", "table": target.name, "target": "db.late"}, "job.late")
    findings = json.loads(host.run("doctor", "--json", status=1).stdout)
    assert {each["message"].split(":")[0] for each in findings if each["check"] == "jobs"} == {
        *(f"job {kind} is failing" for kind in jobs),
        "the service does not run the job late",
    }


def test_a_follower_is_found_with_or_without_its_metrics(host, upkeep):
    assert "stopped; restart icefence-serve.service" in host.run("status", status=1).stdout
    with host.spawn("follow"):
        wait_until(lambda: job_states(host) == {"maintain": "running"}, "the job's lock")
        assert "set metrics-listen" in host.run("status").stdout
        assert survey(host)["jobs"][0]["lag_ms"] is None

    host.configure({"metrics-listen": f"127.0.0.1:{(port := free_port())}"}, "follow")
    host.spawn("follow").wait_for(lambda: accepts(port), "the metrics are served")
    first = wait_until(lambda: survey(host)["jobs"][0]["lag_ms"], "a lag")
    wait_until(lambda: survey(host, 0)["jobs"][0]["lag_ms"] > first + 100, "the lag grows")


@pytest.mark.sanitize
def test_a_commit_is_unknown_from_its_writers_death_until_it_is_recovered(host, target, proxy):
    gateway = Gateway(host)

    def gauge():
        metrics = fetch("GET", f"{gateway.url}/metrics").ok().body.decode()
        return re.findall(r"^icefence_commits_unknown (\d+)$", metrics, re.M)

    proxy.on(*COMMIT, held := faults.Hold())
    writer = host.spawn("register", target.name, target.stage([1]))
    held.wait()
    writer.send_signal(signal.SIGSTOP)
    assert (survey(host, 0)["unknown_commits"], gauge()) == ([], ["0"])
    writer.kill()
    held.deliver().ok()
    commit = {"table": f"default:{target.name}", "branch": "main"}
    commit["snapshot_id"] = target.snapshots()[0].snapshot_id
    assert (survey(host, 3)["unknown_commits"], gauge()) == ([commit], ["1"])
    assert "icefence recover" in host.run("status", status=3).stderr
    host.run("recover")
    assert (survey(host, 0)["unknown_commits"], gauge()) == ([], ["0"])

    slot = host.state_dir / "journal/slot-0"
    slot.write_bytes(b"I" + slot.read_bytes()[1:])
    assert f"{slot} is damaged" in host.run("status", status=3).stdout
    assert gauge() == ["1"]


def test_prometheus_accepts_the_metrics_and_they_hold_all_that_the_rules_name(host, upkeep):
    metrics = fetch("GET", f"{Gateway(host).url}/metrics").ok().body.decode()
    promtool("check", "metrics", input=metrics)
    named = set(re.findall(r"icefence_\w+", RULES.read_text()))
    assert named
    assert named <= set(re.findall(r"^# TYPE (\w+)", metrics, re.M))


def test_each_alert_fires_for_its_own_cause_alone(tmp_path):
    """A series has 30 minutes of values, as START+STEPxMINUTES."""
    healthy = {
        "up": "1x30",
        "icefence_follow_lag_seconds": "0x30",
        "icefence_follow_interval_seconds": "0.25x30",
        "icefence_follow_active": "1x30",
        "icefence_gateway_requests_total": "0+100x30",
        "icefence_gateway_refusals_total": "0+1x30",
        "icefence_commits_unknown": "0x30",
    }
    lagging = {"icefence_follow_lag_seconds": "0+60x30"}
    cases = [
        (None, {}),
        (None, lagging | {"icefence_follow_active": "0x30"}),
        (None, lagging | {"icefence_follow_interval_seconds": "3600x30"}),
        (
            None,
            {"icefence_gateway_requests_total": "9x30", "icefence_gateway_refusals_total": "9x30"},
        ),
        (None, {"icefence_commits_unknown": "0x27 1x2"}),
        ("IcefenceDown", {"up": "0x30", "icefence_commits_unknown": None}),
        ("IcefenceJobLags", lagging),
        ("IcefenceJobRefusesTable", {"icefence_follow_refused": "1x30"}),
        ("IcefenceMirrorKeepsDeletedRows", {"icefence_follow_purge_overdue": "1x30"}),
        ("IcefenceGatewayRefuses", {"icefence_gateway_refusals_total": "0+10x30"}),
        ("IcefenceCommitOutcomeUnknown", {"icefence_commits_unknown": "1x30"}),
        ("IcefenceJournalUnreadable", {"icefence_commits_unknown": None}),
    ]
    assert {alert for alert, _ in cases if alert} == set(
        re.findall(r"alert: (\w+)", RULES.read_text())
    )
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": f'{name}{{job="icefence",instance="a"}}', "values": values}
                for name, values in (healthy | changes).items()
                if values
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "30m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
                    * bool(alert),
                }
            ],
        }
        for alert, changes in cases
    ]
    (plan := tmp_path / "plan.yml").write_text(
        json.dumps({"rule_files": [str(RULES)], "tests": tests})
    )
    promtool("test", "rules", plan)
