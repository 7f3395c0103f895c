/* Writes and reads the offers and answers of commit/turn.h.
 *
 * An offer holds a batch's id and the names of its files, which the leader checks as if they were
 * its own. So it goes only to a leader with the same user, config, branch and rights. An answer
 * without a snapshot id says that the leader has not committed the batch, and never will. */
#include "ingest/group_commit.h"

#include "base/trace.h"
#include "json/state_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const state_format format = {"a shared batch", 1, MIB};

static void describe_config(buf *out, const config *settings) {
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        if (!text_equal(section->kind, "catalog") && !text_equal(section->kind, "table"))
            continue;
        buf_format(out, "[%s.%s]\n", section->kind, section->name);
        for (size_t k = 0; k < section->values.count; k++)
            buf_format(out, "%s=%s\n", section->values.items[k].key,
                       section->values.items[k].value);
    }
}

void group_prepare(arena *scope, group_commit *group, const client *from, const table_ref *table,
                   const commit_options *options, const batch *batches, size_t count) {
    if (count != 1 || options->is_stream || options->create || options->overwrite ||
        table->snapshot_id != ABSENT || !batches->id.text || batches->upload ||
        batches->files.count == 0)
        return;
    SCRATCH(work);
    buf text = buf_make(&work, 16 * MIB);
    buf_format(&text, "%d %u %d %s\n", format.version, (unsigned)geteuid(), options->for_sql,
               table->ref ? table->ref : MAIN_BRANCH);
    describe_config(&text, &from->settings);
    digest sum;
    if (text.failure == OK && sha256(buf_contents(&text), &sum))
        group->kind = text_format(scope, "%.16s", digest_hex(&sum).text);
}

static void offer(group_commit *group, const batch *own) {
    SCRATCH(scope);
    for (size_t i = 0; i < own->files.count; i++)
        if (!utf8_valid(slice_of(own->files.items[i])))
            return; /* JSON cannot hold it */
    buf text;
    json_writer to = state_begin(&scope, &format, &text);
    json_put_text(&to, "id", own->id.text);
    json_put_int(&to, "epoch", own->id.epoch);
    json_put_texts(&to, "files", &own->files);
    const char *object = NULL;
    error ignored;
    if (state_end(&to, &format, &object, &ignored) == OK)
        turn_offer(&group->turn, group->kind, slice_of(object));
}

static bool take_result(const json *answer, batch *own) {
    error ignored;
    const char *warning = json_text(json_get(answer, "warning"));
    if (!warning ||
        json_get_int64(answer, "snapshot-id", JSON_REQUIRED, &own->snapshot_id, &ignored) != OK ||
        json_get_int64(answer, "files", JSON_REQUIRED, &own->file_count, &ignored) != OK ||
        json_get_int64(answer, "rows", JSON_REQUIRED, &own->row_count, &ignored) != OK)
        return false;
    own->outcome = BATCH_COMMITTED;
    own->in_branch = ANCESTRY_UNKNOWN;
    snprintf(own->warning, sizeof own->warning, "%s", warning);
    TRACE("commit", "batch '%s': another writer committed it, in snapshot %" PRId64, own->id.text,
          own->snapshot_id);
    return true;
}

bool group_wait(group_commit *group, batch *own, deadline due) {
    if (group->kind)
        offer(group, own);
    const json *answer = turn_wait(&group->turn, due);
    if (answer && take_result(answer, own))
        return true;
    if (answer)
        (void)turn_wait(&group->turn, due);
    group->in_doubt = !turn_withdraw(&group->turn);
    return false;
}

static status read_offer(arena *scope, slice text, batch *out, error *err) {
    json *root = NULL, *files = NULL;
    const char *id = NULL;
    TRY(state_parse(scope, &format, text, &root, err));
    TRY(json_get_text(root, "id", JSON_REQUIRED, &id, err));
    TRY(batch_id_parse(scope, slice_of(id), &out->id, err));
    TRY(json_get_int64(root, "epoch", JSON_REQUIRED, &out->id.epoch, err));
    TRY(json_get_array(root, "files", JSON_REQUIRED, &files, err));
    JSON_EACH (name, files)
        TRY_ALLOC(json_text(name) && text_list_add(scope, &out->files, json_text(name)), err);
    return OK;
}

void group_gather(group_commit *group, batch_group *all) {
    taken_offers taken =
        turn_take_offers(all->scope, &group->turn, group->kind, GROUP_MOST_BATCHES - 1);
    batch *batches = taken.count ? NEW_ARRAY(all->scope, batch, taken.count) : NULL;
    if (!batches)
        return;
    group->guests = taken;
    for (size_t i = 0; i < taken.count; i++) {
        batch *guest = &batches[i];
        /* The leader's own batch must not land for another writer while it fails for the leader. */
        bool fits = read_offer(all->scope, taken.items[i].text, guest, &guest->failure) == OK &&
                    !text_equal(guest->id.text, all->items->batch->id.text);
        all->items[all->count++] = (batch_files){.batch = guest, .refused = !fits};
    }
    TRACE("commit", "taking along the batches of %zu other writers", taken.count);
}

void group_answer(group_commit *group, batch_group *all, int64_t snapshot_id) {
    all->count -= group->guests.count;
    for (size_t i = 0; i < group->guests.count; i++) {
        SCRATCH(scope);
        const batch_files *item = &all->items[all->count + i];
        bool landed = snapshot_id != ABSENT && item->batch->outcome == BATCH_COMMITTED;
        buf text;
        json_writer to = state_begin(&scope, &format, &text);
        if (landed) {
            json_put_int(&to, "snapshot-id", snapshot_id);
            json_put_int(&to, "files", item->batch->file_count);
            json_put_int(&to, "rows", item->batch->row_count);
            json_put_text(&to, "warning", item->batch->warning);
        }
        const char *object = NULL;
        error ignored;
        if (state_end(&to, &format, &object, &ignored) == OK)
            turn_answer(&group->guests.items[i], slice_of(object), landed);
    }
    group->guests.count = 0;
}
