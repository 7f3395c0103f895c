/* `icefence ingest`: uploads local files and commits them, either once or as a stream of batches
 * named on standard input.
 *
 * A stream needs no thread of its own. What arrives during a commit waits in the pipe, and is
 * all read for the next one. */
#include "batches.h"
#include "lines.h"

#include "base/os.h"
#include "commit/pace.h"
#include "table/resolve.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    invocation *call;
    commit_target target;
    line_reader input;
    batch *group;
    int64_t *line_numbers;
    size_t count;
    int64_t done;
    int64_t failed;
    int64_t rows;
    bool warned;
    error stop; /* why no further line may be taken, once its code is set */
} stream;

static status parse_line(arena *scope, const stream *self, slice line, batch *out, error *err) {
    if (memchr(line.data, '\0', line.size))
        return FAIL(err, ERR_INVALID, "it has a NUL byte; give one path per line");
    while (line.data[line.size - 1] == '\t' || line.data[line.size - 1] == ' ')
        line.size--;
    const char *tab = memchr(line.data, '\t', line.size);
    slice id = {line.data, tab ? (size_t)(tab - line.data) : 0};
    if (!tab && self->target.writer)
        return FAIL(err, ERR_INVALID,
                    "with --writer, each batch needs a number; put it and a tab before the file");
    TRY(batch_set_id(scope, &self->target, id, out, err));
    text_list names = {0};
    const char *rest = slice_copy(scope, (slice){line.data + id.size, line.size - id.size});
    TRY_ALLOC(rest && text_split(scope, rest, '\t', &names), err);
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0 && out->upload != is_plain_path(names.items[i]))
            return FAIL(err, ERR_INVALID, "a batch has either paths to upload or URIs, not both");
        out->upload = is_plain_path(names.items[i]);
        TRY(batch_add_file(scope, names.items[i], out, err));
    }
    return OK;
}

static status report(arena *scope, stream *self, const batch *done, int64_t line, error *err) {
    bool failed = done->outcome == BATCH_FAILED;
    self->done += !failed;
    self->failed += failed;
    self->rows += done->row_count;
    if (failed && self->stop.code == OK && (done->id.writer || self->target.writer)) {
        self->stop = done->failure;
        error_prefix(&self->stop, "stopped, since a writer's batches land in order: line %" PRId64,
                     line);
    }
    /* A stream's files are much alike, so only the first warning about files is shown. */
    bool about_files = *done->warning && done->outcome != BATCH_REPLAYED;
    bool warns = *done->warning && !(about_files && self->warned);
    if (failed || warns || isatty(STDOUT_FILENO))
        progress_clear(&self->target.progress);
    if (warns)
        fprintf(stderr, "icefence: warning: %s\n", done->warning);
    self->warned |= about_files;
    if (self->call->json) {
        json *object = batch_to_json(scope, done);
        TRY_ALLOC(json_set(object, "line", json_new_int(scope, line)), err);
        return print_json(object, err);
    }
    if (failed) {
        fprintf(stderr, "icefence: line %" PRId64 ": %s\n", line, done->failure.message);
        return OK;
    }
    return print_line(text_format(scope, "%s\t%" PRId64 "\t%s", batch_outcome_name(done->outcome),
                                  line, done->id.text ? done->id.text : done->files.items[0]),
                      err);
}

/* Waits for one line, and takes all that have come with it. */
static status gather(arena *scope, stream *self, error *err) {
    for (self->count = 0; self->count < COMMIT_MOST_BATCHES && self->stop.code == OK;) {
        slice line;
        error trouble;
        if (lines_next(&self->input, self->count == 0, &line, &trouble) != OK)
            self->stop = trouble;
        if (!line.data)
            break;
        batch *next = &self->group[self->count];
        *next = (batch){.snapshot_id = ABSENT};
        if (parse_line(scope, self, line, next, &next->failure) == OK)
            self->line_numbers[self->count++] = self->input.number;
        else
            TRY(report(scope, self, next, self->input.number, err));
    }
    return OK;
}

static status commit_group(arena *scope, stream *self, error *err) {
    const commit_target *target = &self->target;
    error cause;
    if (commit_batches(self->call->client, &target->table, &target->options, self->group,
                       self->count, &cause) != OK)
        self->stop = cause;
    for (size_t i = 0; i < self->count; i++)
        TRY(report(scope, self, &self->group[i], self->line_numbers[i], err));
    progress_show(&self->target.progress,
                  "%" PRId64 " batches, %" PRId64 " rows, %" PRId64 " failed", self->done,
                  self->rows, self->failed);
    return OK;
}

/* Fails early on a wrong table, and fences out an earlier epoch before any line comes. */
static status begin(stream *self, error *err) {
    SCRATCH(scope);
    commit_target *target = &self->target;
    resolved_table table;
    status found = resolve_table(&scope, self->call->client, &target->table,
                                 &(resolve_options){.allow_missing_ref = true}, &table, err);
    TRY(found == ERR_NOT_FOUND && target->options.create ? OK : found);
    target->options.patient = true;
    if (!target->writer)
        return OK;
    batch takeover = {0};
    TRY(batch_id_numbered(&scope, target->writer, ABSENT, target->epoch, &takeover.id, err));
    if (found != OK)
        return OK;
    return commit_batch(self->call->client, &target->table, &target->options, &takeover, err);
}

static status pump(stream *self, int64_t interval_ms, error *err) {
    TRY(begin(self, err));
    self->target.options.is_stream = true;
    self->input = lines_open(self->call->scope);
    while (self->stop.code == OK) {
        SCRATCH(scope);
        TRY(gather(&scope, self, err));
        if (self->count == 0)
            break;
        deadline next = deadline_in(interval_ms);
        TRY(commit_group(&scope, self, err));
        if (self->input.ended || self->stop.code != OK)
            continue;
        /* The commit would wait for the pace itself, but without the lines that come meanwhile. */
        commit_pace pace = pace_read(&scope, self->call->client, &self->target.table);
        os->sleep_us(deadline_left_ms(pace.resume) * 1000);
        if (self->count < COMMIT_MOST_BATCHES)
            os->sleep_us(deadline_left_ms(next) * 1000);
    }
    if (self->stop.code != OK) {
        *err = self->stop;
        return err->code;
    }
    if (self->input.interrupted)
        return FAIL(err, ERR_IO, "stopped by a signal; lines after %" PRId64 " were not taken",
                    self->input.number);
    if (self->failed > 0)
        return FAIL(err, ERR_INVALID, "%" PRId64 " of %" PRId64 " batches failed", self->failed,
                    self->failed + self->done);
    return OK;
}

static status run(invocation *call, error *err) {
    bool streams = call->operands.count == 1 ||
                   (call->operands.count == 2 && text_equal(call->operands.items[1], "-"));
    if (!streams)
        return commit_operands(call, true, err);
    if (pairs_get(&call->options, "batch-id"))
        return USAGE_ERROR(call, err, "--batch-id needs FILEs; in a stream, each line has its id");
    stream self = {.call = call,
                   .group = NEW_ARRAY(call->scope, batch, COMMIT_MOST_BATCHES),
                   .line_numbers = NEW_ARRAY(call->scope, int64_t, COMMIT_MOST_BATCHES)};
    TRY_ALLOC(self.group && self.line_numbers, err);
    int64_t interval_ms = 0;
    TRY(option_number(call, "interval-ms", 0, &interval_ms, err));
    TRY(commit_target_of(call, &self.target, err));
    status result = pump(&self, interval_ms, err);
    progress_clear(&self.target.progress);
    return result;
}

const command cmd_ingest = {
    .name = "ingest",
    .operands = "TABLE [FILE...]",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Upload local files and commit them, once or as a stream",
    .details = "FILEs are copied into the table and land as one batch. Without them, each line\n"
               "of standard input is a batch: FILE, or ID<tab>FILE[<tab>FILE...]. There a path\n"
               "is uploaded, and a URI is registered in place. All that arrives during one\n"
               "commit goes into the next, and each batch is answered by one line.",
    .options =
        (const command_option[]){
            COMMIT_OPTIONS,
            {"interval-ms", "N", "in a stream, start a commit at most this often (default 0)"},
            {0}},
    .run = run,
};
