/* Another engine on the same table. It reads the true history, often a little behind, and sends
 * both lawful commits and ones that the server must refuse. */
#include "actors.h"

#include <inttypes.h>

table_plan planned_table;

/* The body is written with ' for ". */
static bool call_catalog(actor *self, const char *method, const char *path, char *body) {
    SCRATCH(scope);
    operation_begin(OPERATION_FOREIGN);
    for (char *quote = body; (quote = strchr(quote, '\''));)
        *quote = '"';
    trace("sends %.400s", body);
    http_request request = {.method = method,
                            .url = TEXT(CATALOG_URL "/v1%s", path),
                            .body = slice_of(body),
                            .reply_limit = MIB,
                            .due = deadline_in(2000)};
    http_response response;
    if (http_send(&scope, &request, &response, &self->failure) != OK)
        return false;
    error_set(&self->failure, ERR_INVALID, "HTTP %d: %s", response.code, response.body.data);
    return response.code / 100 == 2;
}

bool step_create_namespace(actor *self) {
    return call_catalog(self, "POST", "/namespaces", TEXT("{'namespace':['shop']}"));
}

bool step_create_table(actor *self) {
    return call_catalog(
        self, "POST", "/namespaces/shop/tables",
        TEXT("{'name':'orders','schema':{'type':'struct','fields':[{'id':1,'name':'id',"
             "'required':false,'type':'long'}]},'properties':{'format-version':'%d'%s%s}}",
             planned_table.format_version,
             planned_table.short_log ? ",'write.metadata.previous-versions-max':'2',"
                                       "'write.metadata.delete-after-commit.enabled':'true'"
                                     : "",
             planned_table.merges_manifests ? ",'commit.manifest.min-count-to-merge':'2'" : ""));
}

bool step_recreate(actor *self) {
    return call_catalog(self, "DELETE", TABLE_PATH, TEXT("%s", "")) && step_create_table(self);
}

static const char *set_ref(const char *name, const char *type, int64_t id) {
    return TEXT("{'action':'set-snapshot-ref','ref-name':'%s','type':'%s','snapshot-id':%" PRId64
                "}",
                name, type, id);
}

/* A snapshot that changes no rows, and so can share the manifest list of its `twin`. */
static const char *add_snapshot(const table_metadata *table, const snapshot *twin,
                                int64_t sequence_number, int64_t first_row_id) {
    int64_t id = sim_between(1, INT64_C(1) << 60);
    const char *rows = TEXT(",'first-row-id':%" PRId64 ",'added-rows':0", first_row_id);
    return TEXT("{'action':'add-snapshot','snapshot':{'snapshot-id':%" PRId64
                ",'parent-snapshot-id':%" PRId64 ",'sequence-number':%" PRId64
                ",'timestamp-ms':%" PRId64 ",'manifest-list':'%s',"
                "'summary':{'operation':'append'}%s}},%s",
                id, twin->id, sequence_number, os->wall_ms(), twin->manifest_list,
                table->format_version >= 3 ? rows : "", set_ref(MAIN_BRANCH, "branch", id));
}

/* The files of every batch fit it, since they may lack an optional column. */
static const char *add_schema(const table_metadata *table) {
    return TEXT("{'action':'add-schema','schema':{'type':'struct','fields':[{'id':1,'name':'id',"
                "'required':false,'type':'long'},{'id':%d,'name':'extra','required':false,"
                "'type':'long'}]}},{'action':'set-current-schema','schema-id':-1}",
                table->current_schema->id + 2);
}

typedef enum {
    SET_PROPERTY,
    CHANGE_SCHEMA,
    TAG,
    ROLL_BACK,
    EMPTY_APPEND,
    /* The server must refuse these. */
    MOVE_BLINDLY,
    REUSE_SEQUENCE_NUMBER,
    REUSE_ROW_IDS,
    SKIP_THE_HEAD,
    REMOVE_THE_HEAD,
    MEDDLING_COUNT
} meddling;

static const char *updates_for(meddling kind, const table_metadata *table, const snapshot *head,
                               const snapshot *parent) {
    int64_t next = table->last_sequence_number + 1;
    switch (kind) {
    case CHANGE_SCHEMA:
        return add_schema(table);
    case TAG:
        return set_ref(TEXT("tag-%" PRId64, next), "tag", head->id);
    case ROLL_BACK:
    case MOVE_BLINDLY:
        return set_ref(MAIN_BRANCH, "branch", parent->id);
    case EMPTY_APPEND:
    case REUSE_SEQUENCE_NUMBER:
        return add_snapshot(table, head, kind == EMPTY_APPEND ? next : next - 1,
                            table->next_row_id);
    case REUSE_ROW_IDS:
        return add_snapshot(table, head, next, table->next_row_id - 1);
    case SKIP_THE_HEAD:
        return add_snapshot(table, parent, next, table->next_row_id);
    case REMOVE_THE_HEAD:
        return TEXT("{'action':'remove-snapshots','snapshot-ids':[%" PRId64 "]}", head->id);
    default:
        return TEXT("{'action':'set-properties','updates':{'touched':'%" PRId64 "'}}",
                    world.now_us);
    }
}

static bool meddle(actor *self, const table_metadata *table, meddling kind) {
    const snapshot *head = metadata_snapshot(table, table->current_snapshot_id);
    const snapshot *parent = head ? metadata_snapshot(table, head->parent_id) : NULL;
    if (!head)
        kind = SET_PROPERTY;
    if (!parent && (kind == ROLL_BACK || kind == MOVE_BLINDLY || kind == SKIP_THE_HEAD))
        kind = EMPTY_APPEND;
    bool asserts_head = kind != SET_PROPERTY && kind != MOVE_BLINDLY;
    const char *on_head =
        asserts_head
            ? TEXT(",{'type':'assert-ref-snapshot-id','ref':'main','snapshot-id':%" PRId64 "}",
                   head->id)
            : "";
    return call_catalog(
        self, "POST", TABLE_PATH,
        TEXT("{'requirements':[{'type':'assert-table-uuid','uuid':'%s'}%s],'updates':[%s]}",
             table->uuid, on_head, updates_for(kind, table, head, parent)));
}

bool step_meddle(actor *self) {
    size_t behind = sim_chance(300) && history_length() > 1;
    const committed_state *known = history_state(history_length() - behind);
    return !known->location ||
           meddle(self, &known->metadata, (meddling)sim_between(0, MEDDLING_COUNT - 1));
}

bool foreign_append(actor *self, int64_t window_us) {
    const table_metadata *table = &history_state(history_length())->metadata;
    task_sleep(window_us);
    return meddle(self, table, EMPTY_APPEND);
}
