"""Breaks each invariant on purpose, in a copy of one source file, and shows that a test notices.

Each break names the code that it replaces. That code is looked for in every source file, token by
token, so it may be moved, reformatted or commented, but must occur once. The simulation must
notice the break, unless the break names an end-to-end test, which then runs a broken `icefence`.

Usage: python3 tests/mutants/run.py [--list] [--only PREFIX] [BUILD-FOLDER]
  --list  only say where each break would be made
  --only  only the invariants whose names begin so, such as G or R4
"""

import argparse
import functools
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
NOT_PRODUCT = ("build", "tests", "examples", "bench")
TOKEN = re.compile(
    r"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|[^\s\\])""", re.S
)


class Mutant(NamedTuple):
    invariant: str
    description: str
    old: str
    new: str
    also_reported_as: tuple[str, ...] = ()
    test: str = ""


def early(opening, result):
    """Makes the function whose last line of parameters ends with `opening` return at once."""
    return opening, f"{opening} return {result};"


LIST_FOR_NEWEST = """
static status newest(void *table, const stored_file *file, error *err) {
    static char name[4096];
    const char **location = &((loaded_table *)table)->reply.metadata_location;
    if (text_ends_with(file->where.uri, ".json") && strcmp(file->where.uri, *location) > 0)
        *location = strcpy(name, file->where.uri);
    return OK;
}
static status describe_state(arena *kept, loaded_table *table, error *err) {
    storage store = table->reply.store;
    store.due = deadline_in(1000);
    storage_list(&store, &table->reply.table_folder, newest, table, err);
"""
DESCRIBE_STATE = "static status describe_state(arena *kept, loaded_table *table, error *err) {"
SEND_LOAD = "TRY(catalog_send(&kept, request->from, &get, &response, err));"
CHECK_MARK = "TRY(monotonic_check(&guard, &loaded->state, err));"
JUDGE_REPLY = "commit_event event = commit_reply_event(sent, &response);"
SYNC = "result = file_check(os->sync(file)"
LOOK_UP = "TRY(resolve_text(&contents, views->client,"
ANSWER_FROM_LAST_LOOKUP = """
    *out = cache_get(views->tables, slice_of(text_format(scope, "default:%s", text)), scope);
    if (*out) return pin_make(scope, views->settings.secret, *out, ABSENT, named, err);
"""
GATEWAY = "gateway/test_invariants.py::test_"

# fmt: off
MUTANTS = [
    Mutant("R1", "take the newest metadata file in the folder",
           DESCRIBE_STATE, LIST_FOR_NEWEST, ("R3",)),
    Mutant("R2", "answer from the cache",
           SEND_LOAD, "if (last) { *out = last; return OK; }" + SEND_LOAD),
    Mutant("R3", "skip the storage checks",
           "storage_checks checks =", "return OK; storage_checks checks ="),
    Mutant("R3", "accept a reply that contradicts itself",
           *early("verify_consistency(const table_metadata *table, error *err) {", "OK")),
    Mutant("R4", "accept an older state", CHECK_MARK, ""),
    Mutant("R4", "read the mark after the request", CHECK_MARK,
           "TRY(mark_file_read(&marks, &state->mark, &guard.before, err));" + CHECK_MARK),
    Mutant("R4", "never move the mark",
           "changed ? mark_file_write", "false ? mark_file_write"),
    Mutant("R4", "answer from a mark that is not synced",
           "!found->uuid || known->is_durable", "true"),
    Mutant("R5", "fall back to the last pointer", SEND_LOAD,
           "if (catalog_send(&kept, request->from, &get, &response, err) != OK)"
           " return (*out = last) ? OK : err->code;"),
    Mutant("R6", "leave quotes unescaped", "c == quote || ", ""),
    Mutant("R7", "allow every location",
           *early("confine(const storage *store, const location *file, error *err) {", "OK")),
    Mutant("W1", "assert another ref than the one that moves",
           "request, base->table->ref_name, head", 'request, "other", head'),
    Mutant("W2", "commit manifests that are not synced",
           SYNC, f'if (!text_ends_with(path, ".avro")) {SYNC}'),
    Mutant("W3", "repeat a commit that drew a 409", JUDGE_REPLY,
           "if (sent == OK && response.code == 409)"
           " sent = catalog_send(&scope, run->catalog, &request, &response, err);" + JUDGE_REPLY),
    Mutant("W4", "delete on an unknown outcome",
           "response->sent ? EVENT_NO_ANSWER : EVENT_NOT_SENT", "EVENT_NOT_SENT", ("W2",)),
    Mutant("W4", "take one look without the snapshot for proof",
           "return EVENT_SAW_OPEN;", "return EVENT_SAW_LOST;", ("W2",)),
    Mutant("W4", "believe a 429 without a look",
           "case 429: return EVENT_THROTTLED;", "case 429: return EVENT_NOT_SENT;", ("W2",)),
    Mutant("W4", "take a refused expiry for one that failed",
           "} else if (!self->unproven &&",
           "} else if (run->machine.state != COMMIT_RECHECKING &&"),
    Mutant("W5", "delete files that were not handed over",
           "all->options->own || staged", "true"),
    Mutant("W6", "forget batch ids",
           "if (!id->text) return OK; batch_record", "return OK; batch_record"),
    Mutant("W7", "rewrite a file whose rows were deleted meanwhile",
           "TRY(check_deletes(base, read, newer, &changes, err));", ""),
    Mutant("W7", "overwrite rows that arrived meanwhile", "if (overlaps)", "if (false)"),
    Mutant("W7", "let compacted rows escape later equality deletes",
           "commit, out, self->read.sequence_number, err", "commit, out, ABSENT, err"),
    Mutant("W9", "forget what was published",
           "on_main == ANCESTRY_LEFT || add_id(scope, &out->held, head_id)", "true",
           test="manage/test_publish.py::test_w9_published_rows_stay_published"),
    Mutant("W9", "replay what another branch has brought",
           "if (!has_id(&on_main.picked, each->id))", "if (true)",
           test="manage/test_publish.py::test_w9_a_branch_of_a_published_branch"),
    Mutant("W4", "forget that a leader may have taken our batch",
           "group->in_doubt = !turn_withdraw", "(void)turn_withdraw"),
    Mutant("W8", "leave no room after a stream's commit",
           "(void)write_pace(pace, pause_ms,", "(void)write_pace(pace, 0,"),
    Mutant("W8", "wait for a writer that is paused",
           "PATIENCE_MS = 1500,", "PATIENCE_MS = 1500 * 1000,"),
    Mutant("E1", "believe a file that has too few rows", "if (returned != counted)", "if (false)",
           test="export/test_command.py::test_e1_a_valid_file_with_too_few_rows_is_not_committed"),
    Mutant("E2", "publish rows without their position",
           "TRY(export_positions_carry(scope, base->metadata, head, &chain,"
           " &plan->change.summary, err));",
           "", test="export/test_job.py::test_e2_publishing_takes_the_position_along"),
    Mutant("E2", "commit a step that was overtaken",
           "now.snapshot_id != step->from.snapshot_id ||", "",
           test="export/test_job.py::test_e2_of_two_exporters_one_commits_each_row"),
    Mutant("E2", "overlook late rows", "if (rows[i] <= range->rows)", "if (true)",
           test="export/test_job.py::test_e2_late_rows_stop_the_job"),
    Mutant("C1", "skip the ref assertion",
           "if (actual != expected->integer)", "if (false)"),
    Mutant("C1", "skip the schema assertion",
           "return actual == expected->integer", "return true"),
    Mutant("C1", "swap without comparing",
           "swap->base ? swap->base->at.value : NULL", "NULL", ("C3",)),
    Mutant("C2", "accept a used sequence number",
           "number <= last && !edit->allow_stale_sequence_numbers", "false"),
    Mutant("C2", "accept used row ids",
           "added->first_row_id < next", "false"),
    Mutant("C3", "log another file than the predecessor",
           "json_new_text(scope, edit->base_location)", 'json_new_text(scope, "/lake/other")'),
    Mutant("C4", "answer 200 before fsync",
           SYNC, f'if (!text_ends_with(path, ".metadata.json")) {SYNC}'),
    Mutant("C5", "move a ref without an assertion",
           "if (!map_find(asserted, slice_of(name)))", "if (false)"),
    Mutant("C5", "move a branch off its history",
           "if (!descends)", "if (false)"),
    Mutant("G1", "serve tables outside sql.tables", LOOK_UP, "options.for_sql = false;" + LOOK_UP,
           test=GATEWAY + "g1_sql_tables_binds_urls_and_listings"),
    Mutant("G2", "give every manifest list one name", '"lists/%s.avro"', '"lists/%.0sone.avro"',
           test=GATEWAY + "g2_derived_bytes_depend_on_the_snapshot_alone"),
    Mutant("G3", "admit a request without the key", "TRY(check_key(key, out, err));", "",
           test=GATEWAY + "g3_every_route_needs_the_key_and_none_writes"),
    Mutant("G4", "answer iceberg_url from the cache", LOOK_UP, ANSWER_FROM_LAST_LOOKUP + LOOK_UP,
           test=GATEWAY + "g4_each_lookup_asks_the_catalog"),
    Mutant("G5", "refuse with a status that is retried", "REFUSED = 403, NO_SUCH_TABLE",
           "REFUSED = 503, NO_SUCH_TABLE",
           test=GATEWAY + "g5_a_failure_has_a_status_that_clickhouse_neither_retries_nor_skips"),
]
# fmt: on


def tokens(code):
    """Without comments. Each is a match, and so knows its place."""
    return [found for found in TOKEN.finditer(code) if found[1]]


@functools.cache
def sources():
    """The tokens of each of the product's C files."""
    folders = [path for path in ROOT.iterdir() if not path.name.startswith((".", *NOT_PRODUCT))]
    return {path: tokens(path.read_text()) for each in folders for path in each.rglob("*.c")}


def apply(mutant):
    """The file that holds the mutant's old code, and its text with the new code instead."""
    wanted = [token[0] for token in tokens(mutant.old)]
    places = [
        (path, first, code[at + len(wanted) - 1])
        for path, code in sources().items()
        for at, first in enumerate(code)
        if first[0] == wanted[0] and [token[0] for token in code[at : at + len(wanted)]] == wanted
    ]
    if len(places) != 1:
        files = [str(path.relative_to(ROOT)) for path, _, _ in places]
        sys.exit(f"{mutant.old!r} must occur once, but is in {files}; update {__file__}")
    path, first, last = places[0]
    return path, f"{first.string[: first.start()]} {mutant.new} {first.string[last.end() :]}"


def run_broken(build, source, target, argv, env=None):
    (build / "generated/mutant.c").write_text(source)
    made = subprocess.run(["cmake", "--build", build, "--target", target], capture_output=True)
    if made.returncode != 0:
        sys.exit(made.stdout.decode() + made.stderr.decode())
    return subprocess.run(argv, env=env, cwd=ROOT, capture_output=True, text=True)


def verdict(build, mutant, source):
    """What the tests say of this source: the first line of a failure, if any."""
    if mutant.test:
        argv = ["scripts/python", "-m", "pytest", "-x", f"tests/e2e/{mutant.test}"]
        env = {**os.environ, "ICEFENCE_BUILD": str(build / "mutant")}
        said = run_broken(build, source, "mutant-cli", argv, env).stdout
        # A test that could not start, or that failed in another way, shows nothing.
        failure = re.search(r"(?m)^E +(?:AssertionError: )?(assert .*)", said)
        return failure and " 1 failed" in said and f"{mutant.invariant} is broken: {failure[1]}"
    if mutant.invariant == "R6":
        ran = run_broken(build, source, "mutant-unit", [build / "bin/mutant-unit"])
        return ran.returncode != 0 and "R6 is broken: its unit test fails"
    # It stops at the first fault. The rarest break shows in about one seed of 6,000.
    ran = run_broken(build, source, "mutant-sim", [build / "bin/mutant-sim", "seeds", "1", "50000"])
    return ran.returncode != 0 and ran.stdout.partition("\n")[0]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--only", default="")
    parser.add_argument("build", nargs="?", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    broken = [(each, *apply(each)) for each in MUTANTS if each.invariant.startswith(options.only)]
    if options.list:
        for mutant, path, _ in broken:
            print(f"{mutant.invariant} {mutant.description}: {path.relative_to(ROOT)}")
        return
    build = options.build.resolve()
    caught = 0
    for mutant, _, source in broken:
        said = verdict(build, mutant, source)
        noticed = bool(said) and said.split()[0] in (mutant.invariant, *mutant.also_reported_as)
        caught += noticed
        print(f"{'caught' if noticed else 'MISSED'}  {mutant.invariant} {mutant.description}")
        print(f"        {(said or 'every test passed')[:110]}", flush=True)
    print(f"{caught} passed, {len(broken) - caught} failed")
    sys.exit(caught != len(broken))


if __name__ == "__main__":
    main()
