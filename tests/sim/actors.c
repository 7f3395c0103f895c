#include "actors.h"

#include "api/open.h"
#include "commit/recover.h"
#include "plan/scan.h"
#include "upkeep/expire.h"
#include "upkeep/gc.h"

enum {
    MOST_TRIES = 3,
    SERIAL_REQUESTS = 100,
    GRACE_MS = 3600 * 1000
};

static void open_client(actor *self) {
    UNOBSERVED;
    arena_free(&self->scope);
    task_become(process_start(self->name, self->host));
    /* There are no threads here, so a reader sends in turn what it would send 16 at a time. One
     * that must succeed is given the time for that. */
    int64_t extra_ms =
        self->must_succeed && self->step == step_read ? SERIAL_REQUESTS * world.latency_us / MS : 0;
    const char *settings =
        TEXT("[icefence]\nstate-dir=/host%d/state\ntimeout-ms=%d\n"
             "table-cache-size=1MiB\nmanifest-cache-size=1MiB\n"
             "[catalog.default]\nuri=" CATALOG_URL "\ns3.endpoint=" STORE_URL "\n"
             "s3.anonymous=true\n"
             "allowed-locations=%s\ncommit.retry.total-timeout-ms=8000\n"
             "expire.timeout-ms=8000\n"
             "[table." TABLE_NAME "]\nstaging-prefix=%s/staged\n"
             "staging-owned=true\n",
             self->host, (int)(2000 + extra_ms), warehouse_uri(), warehouse_uri());
    MUST(client_open_text(&self->scope, settings, &self->client, &sim_error));
}

static void live(void *argument) {
    actor *self = argument;
    for (int done = 0; done < self->steps; done++) {
        if (!task_process() || task_process()->dead)
            open_client(self);
        task_sleep(sim_between(0, self->longest_pause_us));
        task_process()->is_swept = self->is_swept && done >= self->swept_from_step;
        self->failure = (error){0};
        bool succeeded = self->succeeded = self->step(self);
        task_process()->is_swept = false;
        trace("step %d %s %s", done,
              succeeded ? "done" : "failed:", succeeded ? "" : self->failure.message);
        CHECK(succeeded || !self->must_succeed, "progress", "%s failed in calm weather: %s",
              self->name, self->failure.message);
    }
    arena_free(&self->scope);
}

actor *actor_start(actor plan) {
    actor *self = NEW(&world.scope, actor);
    *self = plan;
    task_start(NULL, live, self, 0);
    return self;
}

static table_ref reference(const char *branch) {
    static const char *levels[] = {"shop"};
    return (table_ref){
        .id = {{.items = levels, .count = 1}, "orders"}, .ref = branch, .snapshot_id = ABSENT};
}

bool step_read(actor *self) {
    SCRATCH(scope);
    const operation *call = operation_begin(OPERATION_READ);
    table_ref ref = reference(NULL);
    resolved_table table;
    status result =
        resolve_table(&scope, self->client, &ref,
                      &(resolve_options){.all_snapshots = sim_chance(200)}, &table, &self->failure);
    if (task_process()->dead)
        return false;
    check_read_result(call, result, &table, &self->failure);
    const char *sql = NULL;
    if (result == OK && (self->is_swept || sim_chance(200)))
        result = attach_select(&scope, self->client, &table, &sql, &self->failure);
    /* The delete files of rewrites.c are not real, so a read that needs them is refused. */
    return result == OK || (result == ERR_UNSUPPORTED && world.has_delete_files);
}

slice parquet_file(int rows) {
    UNOBSERVED;
    const char n = (char)(2 * rows);
    const char footer[] = {
        0x15, 2,                                                   /* version */
        0x19, 0x2c, 0x48, 1,    'r',  0x15, 2,    0,               /* the schema's root */
        0x15, 4,    0x25, 2,    0x18, 2,    'i',  'd', 0x55, 2, 0, /* and its column */
        0x16, n,                                                   /* rows */
        0x19, 0x1c, 0x19, 0x1c, 0x3c,                              /* a row group's chunk */
        0x15, 4,    0x46, n,    0x26, 16,   0x26, 8,   0,    0, 0x26, n, 0, 0};
    const uint32_t size = sizeof footer;
    buf file = buf_make(&world.scope, KIB);
    buf_text(&file, "PAR1eight by");
    buf_append(&file, footer, size);
    buf_append(&file, (char[]){(char)size, 0, 0, 0}, sizeof size);
    buf_text(&file, "PAR1");
    return buf_contents(&file);
}

static const char *file_of(const actor *writer, const planned_batch *planned) {
    UNOBSERVED;
    if (planned->origin == FILES_UPLOADED)
        return TEXT("/host%d/spool/%d.parquet", writer->host, planned->number);
    return TEXT("%s/%s/%d.parquet", warehouse_uri(),
                planned->origin == FILES_HANDED_OVER ? "staged" : "users", planned->number);
}

void plan_batch(actor *writer, planned_batch planned) {
    disk_entry *file = disk_put(file_of(writer, &planned), parquet_file(planned.number));
    file->is_provided = true;
    file->is_users = planned.origin != FILES_HANDED_OVER;
    *VECTOR_PUSH(&world.scope, &writer->batches) = planned;
    if (text_starts_with(planned.id, "writer="))
        expect_once_for_ever(planned.number);
}

bool step_write(actor *self) {
    if (self->batches_done == self->batches.count)
        return true;
    const planned_batch *planned = &self->batches.items[self->batches_done];
    operation *call = operation_begin(OPERATION_COMMIT);
    batch one = {.upload = planned->origin == FILES_UPLOADED};
    {
        UNOBSERVED;
        MUST(batch_id_parse(&world.scope, slice_of(planned->id), &one.id, &sim_error));
        text_list_add(&world.scope, &one.files, file_of(self, planned));
    }
    trace("commits batch %d as '%s' to %s", planned->number, planned->id, planned->branch);
    table_ref ref = reference(planned->branch);
    expect_landing(planned->number);
    commit_options options = {.create = self->creates,
                              .is_stream = self->streams,
                              .format_version = planned_table.format_version};
    partition_overwrite overwrite;
    options.overwrite = self->overwrites ? &overwrite : NULL;
    if (self->overwrites && begin_overwrite(self, call, planned->number, &overwrite) != OK)
        return false;
    bool done = commit_batch(self->client, &ref, &options, &one, &self->failure) == OK;
    if (!task_process()->dead)
        check_commit_result(call, planned->number, &one);
    /* An upload without an id is a new batch each time, so no user would repeat it. */
    bool may_repeat = *planned->id || !one.upload;
    if ((done && !task_process()->dead) || !may_repeat || ++self->tries == MOST_TRIES) {
        self->batches_done++;
        self->tries = 0;
    }
    return done;
}

bool step_recover(actor *self) {
    SCRATCH(scope);
    operation_begin(OPERATION_UPKEEP);
    recoveries found;
    if (recover_commits(&scope, self->client, &(recover_options){0}, &found, &self->failure) != OK)
        return false;
    for (size_t i = 0; i < found.count; i++) {
        const recovery *each = &found.items[i];
        trace("recovery: %s %s", recovery_outcome_name(each->outcome),
              each->reason ? each->reason : "");
        /* A power cut can tear a record as it is marked as sent, which then looks like damage. */
        bool is_torn = !*each->table;
        CHECK(!is_torn || world.power_was_cut, "simulation", "%s", each->reason);
        if (each->outcome == RECOVERED_UNSETTLED && !is_torn)
            error_set(&self->failure, ERR_UNKNOWN, "%s", each->reason);
    }
    return self->failure.code != ERR_UNKNOWN;
}

bool step_expire(actor *self) {
    operation *call = operation_begin(OPERATION_UPKEEP);
    table_ref ref = reference(NULL);
    expire_options options = {.retention = {1, sim_between(1, 2)}};
    expire_report report;
    status result = expire_table(self->client, &ref, &options, &report, &self->failure);
    call->reported_failure = result != OK && result != ERR_UNKNOWN && !task_process()->dead;
    CHECK(!call->reported_failure || !call->landed, "W4",
          "an expiry landed, but was reported as failed: %s", self->failure.message);
    return result == OK;
}

bool step_collect(actor *self) {
    SCRATCH(scope);
    operation_begin(OPERATION_UPKEEP);
    table_ref ref = reference(NULL);
    gc_options options = {.delete_files = true, .grace_ms = GRACE_MS};
    gc_report report;
    return gc_table(&scope, self->client, &ref, &options, &report, &self->failure) == OK;
}
