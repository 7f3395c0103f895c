/* Reads a file's stored footer through the byte cache, has the code for its format edit it, and
 * places the result at the end of the room that the manifest promised. */
#include "gateway/derive/footer.h"

#include "gateway/derive/footer_formats.h"
#include "table/footer_fetch.h"

enum {
    /* A field's name is written in its place, and may push a dropped namesake to a name of ours. */
    ROOM_PER_FIELD = 24,
    ROOM_PER_FILE = 32,
    /* A constant column has two pages and a description in each row group. */
    ROOM_PER_CONSTANT = 128,
    ASSUMED_SPLITS = 16,
    ASSUMED_SPLIT_BYTES = 256 * 1024,
    /* An ORC footer is stored compressed, and shown plain. */
    ORC_ROOM = 8 * 1024,
    ORC_BYTES_PER_ROOM = 16 * 1024,
    MOST_ROOM = 16 * 1024 * 1024
};

static uint64_t room_for_names(const data_type *type) {
    uint64_t room = 0;
    for (size_t i = 0; i < type->field_count; i++)
        room +=
            ROOM_PER_FIELD + strlen(type->fields[i].name) + room_for_names(&type->fields[i].type);
    return room;
}

int64_t footer_room(const data_type *columns, const served_file *file, size_t splits) {
    if (file->footer == FOOTER_AS_STORED)
        return 0;
    uint64_t room = ROOM_PER_FILE + room_for_names(columns), size = (uint64_t)file->size;
    if (file->footer == FOOTER_OF_ORC)
        room = 2 * room + ORC_ROOM + size / ORC_BYTES_PER_ROOM;
    splits = ASSUMED_SPLITS + (splits ? splits : size / ASSUMED_SPLIT_BYTES);
    for (size_t i = 0; i < file->implied.count && room < MOST_ROOM; i++)
        room += splits * (ROOM_PER_CONSTANT + file->implied.items[i].value.size);
    return (int64_t)(room < MOST_ROOM ? room : MOST_ROOM);
}

typedef struct {
    byte_cache *bytes;
    const cached_file *file;
} cached_tail;

static status read_cached(const void *context, arena *scope, size_t size, slice *tail,
                          int64_t *file_size, error *err) {
    const cached_tail *of = context;
    *file_size = of->file->size;
    size = size < (uint64_t)*file_size ? size : (size_t)*file_size;
    return byte_cache_read(of->bytes, scope, of->file, *file_size - (int64_t)size, size, tail, err);
}

static status read_tail(arena *work, byte_cache *bytes, const cached_file *stored, slice *tail,
                        error *err) {
    int64_t file_size = 0;
    size_t size = 0;
    TRY(footer_fetch_bytes(work, read_cached, &(cached_tail){bytes, stored}, &stored->where, tail,
                           &file_size, err));
    TRY(footer_size(*tail, file_size, &size, err));
    if (size > tail->size || size == 0)
        return DAMAGED_FOOTER(err);
    *tail = (slice){tail->data + tail->size - size, size};
    return OK;
}

status footer_derive(arena *scope, byte_cache *bytes, const cached_file *stored,
                     const shown_table *shown, const served_file *file, derived_footer *out,
                     error *err) {
    SCRATCH(work);
    slice tail;
    TRY(read_tail(&work, bytes, stored, &tail, err));
    footer_edit edit = {.work = &work,
                        .shown = shown,
                        .file = file,
                        .offset = file->size - (int64_t)tail.size,
                        .pages = buf_make(&work, MOST_ROOM),
                        .footer = buf_make(&work, 2 * (size_t)FOOTER_MOST_BYTES)};
    TRY(file->footer == FOOTER_OF_ORC ? orc_footer_edit(&edit, tail, err)
                                      : parquet_footer_edit(&edit, tail, err));
    TRY(buf_check(&edit.pages, "its derived columns", err));
    TRY(buf_check(&edit.footer, "its derived footer", err));
    size_t size = (size_t)(file->shown_size - edit.offset);
    if (edit.pages.size + edit.footer.size > size)
        return FAIL(err, ERR_LIMIT,
                    "it has too many row groups for the gateway to describe; rewrite the file");
    char *all = arena_zeroed(scope, size, 1);
    TRY_ALLOC(all, err);
    memcpy(all, buf_contents(&edit.pages).data, edit.pages.size);
    memcpy(all + size - edit.footer.size, edit.footer.data, edit.footer.size);
    *out = (derived_footer){edit.offset, {all, size}};
    return OK;
}
