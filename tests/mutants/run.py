"""Breaks each invariant on purpose, in a copy of one source file, and shows that a test notices.

Usage: python3 tests/mutants/run.py [BUILD-FOLDER]
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Mutant(NamedTuple):
    invariant: str
    description: str
    file: str
    old: str
    new: str
    also_reported_as: tuple[str, ...] = ()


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
CHECK_FENCE = "TRY(fence_check(&gate, &loaded->state, err));"
SYNC = "os->sync(file)"

# fmt: off
MUTANTS = [
    Mutant("R1", "take the newest metadata file in the folder", "lib/read/load.c",
           DESCRIBE_STATE, LIST_FOR_NEWEST),
    Mutant("R2", "answer from the cache", "lib/read/load.c",
           SEND_LOAD, "if (last) { *out = last; return OK; }" + SEND_LOAD),
    Mutant("R3", "skip the storage checks", "lib/read/verify.c",
           "TRY(verify_metadata_file(table, (size_t)largest, likely_larger, verdict, err));",
           "return OK;"),
    Mutant("R3", "accept a reply that contradicts itself", "lib/read/verify.c",
           *early("verify_consistency(const table_metadata *table, error *err) {", "OK")),
    Mutant("R4", "accept an older state", "lib/read/resolve.c", CHECK_FENCE, ""),
    Mutant("R4", "read the mark after the request", "lib/read/resolve.c", CHECK_FENCE,
           "TRY(mark_file_read(&marks, &state->mark, &gate.before, err));" + CHECK_FENCE),
    Mutant("R4", "never move the mark", "lib/read/fence.c",
           "changed ? mark_file_write", "false ? mark_file_write"),
    Mutant("R4", "answer from a mark that is not synced", "lib/read/mark_file.c",
           "!found->uuid || known->is_durable", "true"),
    Mutant("R5", "fall back to the last pointer", "lib/read/load.c", SEND_LOAD,
           "if (catalog_send(&kept, request->from, &get, &response, err) != OK)"
           " return (*out = last) ? OK : err->code;"),
    Mutant("R6", "leave quotes unescaped", "lib/clickhouse/sql.c", "c == quote || ", ""),
    Mutant("R7", "allow every location", "lib/storage/storage.c",
           *early("confine(const storage *store, const location *file, error *err) {", "OK")),
    Mutant("W1", "assert another ref than the one that moves", "lib/write/append.c",
           "request, base->table->ref_name, base", 'request, "other", base'),
    Mutant("W2", "commit manifests that are not synced", "lib/base/file.c",
           SYNC, f'text_ends_with(path, ".avro") ? 0 : {SYNC}'),
    Mutant("W3", "repeat a commit that drew a 409", "lib/write/protocol.c",
           "commit_event event = commit_reply_event(sent, &response);",
           "if (sent == OK && response.code == 409)"
           " sent = catalog_send(&scope, run->catalog, &request, &response, err);"
           "commit_event event = commit_reply_event(sent, &response);"),
    Mutant("W4", "delete on an unknown outcome", "lib/write/protocol.c",
           "response->sent ? EVENT_NO_ANSWER : EVENT_NOT_SENT", "EVENT_NOT_SENT", ("W2",)),
    Mutant("W4", "take one look without the snapshot for proof", "lib/write/evidence.c",
           "return EVENT_SAW_OPEN;", "return EVENT_SAW_LOST;", ("W2",)),
    Mutant("W5", "delete files that were not handed over", "lib/write/owned.c",
           "all->options->own || staged", "true"),
    Mutant("W6", "forget batch ids", "lib/write/batch_id.c",
           "if (!id->text)\n        return OK;\n    sighting", "return OK; sighting"),
    Mutant("C1", "skip the ref assertion", "server/requirements.c",
           "if (actual != expected->integer)", "if (false)"),
    Mutant("C1", "skip the schema assertion", "server/requirements.c",
           "return actual == expected->integer", "return true"),
    Mutant("C1", "swap without comparing", "server/swap.c",
           "swap->base ? swap->base->at.value : NULL", "NULL", ("C3",)),
    Mutant("C2", "accept a used sequence number", "lib/format/edit/snapshots.c",
           "number <= last && !edit->allow_stale_sequence_numbers", "false"),
    Mutant("C2", "accept used row ids", "lib/format/edit/snapshots.c",
           "added->first_row_id < next", "false"),
    Mutant("C3", "log another file than the predecessor", "lib/format/edit/edit.c",
           "json_new_text(scope, edit->base_location)", 'json_new_text(scope, "/lake/other")'),
    Mutant("C4", "answer 200 before fsync", "lib/base/file.c",
           SYNC, f'text_ends_with(path, ".metadata.json") ? 0 : {SYNC}'),
    Mutant("C5", "move a ref without an assertion", "server/requirements.c",
           "if (!map_find(asserted, slice_of(name)))", "if (false)"),
    Mutant("C5", "move a branch off its history", "server/requirements.c",
           "if (!descends)", "if (false)"),
]
# fmt: on


def verdict(build, source, unit_test):
    """What the tests say of this source: the first line of a failure, or None."""
    target, arguments = ("mutant-unit", []) if unit_test else ("mutant-sim", ["seeds", "1", "5000"])
    (build / "generated/mutant.c").write_text(source)
    made = subprocess.run(["cmake", "--build", build, "--target", target], capture_output=True)
    if made.returncode != 0:
        sys.exit(made.stdout.decode() + made.stderr.decode())
    ran = subprocess.run([build / "bin" / target, *arguments], capture_output=True, text=True)
    if ran.returncode == 0:
        return None
    return "R6 is broken: its unit test fails" if unit_test else ran.stdout.partition("\n")[0]


def main():
    build = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build")
    caught = 0
    for mutant in MUTANTS:
        source = (ROOT / mutant.file).read_text()
        if source.count(mutant.old) != 1:
            sys.exit(f"{mutant.file} no longer has exactly one {mutant.old!r}; update {__file__}")
        said = verdict(build, source.replace(mutant.old, mutant.new), mutant.invariant == "R6")
        noticed = bool(said) and said.split()[0] in (mutant.invariant, *mutant.also_reported_as)
        caught += noticed
        print(f"{'caught' if noticed else 'MISSED'}  {mutant.invariant} {mutant.description}")
        print(f"        {(said or 'every test passed')[:110]}", flush=True)
    print(f"{caught} passed, {len(MUTANTS) - caught} failed")
    sys.exit(caught != len(MUTANTS))


if __name__ == "__main__":
    main()
