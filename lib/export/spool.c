/* A spool is removed from its folder as soon as it is open, so a kill leaves nothing behind. */
#include "export/spool.h"

#include "base/file.h"
#include "base/random.h"

static const int64_t magic_bytes = sizeof PARQUET_MAGIC - 1;

status spool_open(arena *scope, const client *from, spool *out, error *err) {
    *out = (spool){.path = text_format(scope, "%s/spool/%s", from->state_dir, uuid_v4().text)};
    TRY_ALLOC(out->path, err);
    TRY(file_make_parents(out->path, err));
    TRY(file_open(scope, out->path, OPEN_UPDATE, &out->file, err));
    return file_check(os->remove(out->path), "remove", out->path, err);
}

static status spool_write(void *context, slice bytes, error *err) {
    spool *self = context;
    TRY(file_write_at(self->file, self->path, bytes, self->size, err));
    self->size += (int64_t)bytes.size;
    return OK;
}

byte_sink spool_sink(spool *self) {
    return (byte_sink){spool_write, self};
}

static status spool_read(const spool *self, int64_t offset, char *into, size_t size, error *err) {
    for (size_t done = 0; done < size;) {
        int64_t got = os->read(self->file, into + done, size - done, offset + (int64_t)done);
        TRY(file_check(got, "read", self->path, err));
        if (got == 0)
            return FAIL(err, ERR_MALFORMED, "ClickHouse's Parquet is shorter than its footer says");
        done += (size_t)got;
    }
    return OK;
}

status spool_tail(const void *context, arena *scope, size_t size, slice *tail, int64_t *file_size,
                  error *err) {
    const spool *self = context;
    *file_size = self->size;
    size = (uint64_t)self->size < size ? (size_t)self->size : size;
    char *bytes = arena_alloc(scope, size + 1);
    TRY_ALLOC(bytes, err);
    *tail = (slice){bytes, size};
    return spool_read(self, self->size - (int64_t)size, bytes, size, err);
}

static status read_spooled(void *context, int64_t offset, char *into, size_t size, error *err) {
    const spooled_file *self = context;
    int64_t end = offset + (int64_t)size, part_at = magic_bytes;
    for (; offset < magic_bytes && offset < end; offset++)
        *into++ = PARQUET_MAGIC[offset];
    for (size_t i = 0; i < self->run_count && offset < end; i++) {
        const parquet_run *run = &self->runs[i];
        int64_t part_end = part_at + run->end - run->start;
        if (offset < part_end) {
            int64_t count = (end < part_end ? end : part_end) - offset;
            TRY(spool_read(self->from, run->start + offset - part_at, into, (size_t)count, err));
            into += count;
            offset += count;
        }
        part_at = part_end;
    }
    if (offset < end)
        memcpy(into, self->footer.data + (offset - part_at), (size_t)(end - offset));
    return OK;
}

byte_source spooled_file_source(spooled_file *file) {
    int64_t size = magic_bytes + (int64_t)file->footer.size;
    for (size_t i = 0; i < file->run_count; i++)
        size += file->runs[i].end - file->runs[i].start;
    return (byte_source){read_spooled, file, size};
}
