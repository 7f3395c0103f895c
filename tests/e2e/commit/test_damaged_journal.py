"""A flipped bit in the journal stops no commit, deletes no file, and is reported."""

import json

import pytest

pytestmark = pytest.mark.catalogs("icefence")
STATE = len("icefence-journal 1 ")


def flip(slot, offset):
    contents = bytearray(slot.read_bytes())
    contents[offset] ^= 2
    slot.write_bytes(contents)
    return contents


def set_state(slot, letter):
    contents = slot.read_bytes()
    slot.write_bytes(contents[:STATE] + letter + contents[STATE + 1 :])


@pytest.fixture
def slot(target, host, tmp_path):
    host.run("ingest", target.name, target.local([1], tmp_path))
    return host.state_dir / "journal/slot-0"


@pytest.mark.parametrize("offset", [0, STATE - 2, STATE], ids=["name", "version", "state"])
def test_a_damaged_idle_slot_is_set_aside(target, host, slot, offset):
    damaged = flip(slot, offset)
    assert "journal is damaged" in host.run("register", target.name, target.stage([2])).stderr
    host.run("expire", target.name)
    assert f"{slot} is damaged" in host.run("doctor", status=None).stdout
    (found,) = json.loads(host.run("recover", "--json", status=3).stdout)
    first = target.snapshots()[0].snapshot_id
    assert (found["status"], found["snapshot_id"]) == ("unsettled", first)

    assert "nothing was deleted" in host.run("recover", "--abandon").stdout
    assert [each.read_bytes() for each in slot.parent.glob("damaged-*")] == [damaged]
    assert host.run("register", target.name, target.stage([3])).stderr == ""
    assert host.json("recover") == []
    target.check([1, 2, 3])


def test_a_damaged_record_of_a_sent_commit_is_not_forgotten(target, host, slot):
    set_state(slot, b"s")
    flip(slot, 200)
    assert f"a commit: {slot} is damaged" in host.run("recover", status=3).stdout
    target.check([1])


def test_a_landed_commit_that_reads_as_never_sent_keeps_its_files(target, host, slot):
    set_state(slot, b"w")
    assert [each["status"] for each in host.json("recover")] == ["committed"]
    target.check([1])
