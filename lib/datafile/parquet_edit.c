/* Copies a Parquet footer member by member, so that those which it does not know stay as they
 * are. */
#include "datafile/parquet_edit.h"

#include "datafile/thrift_out.h"

/* Field ids in parquet.thrift. */
enum {
    FILE_SCHEMA = 2,
    FILE_ROWS = 3,
    FILE_ROW_GROUPS = 4,
    FILE_KEY_VALUES = 5,
    FILE_WRITER = 6,
    FILE_COLUMN_ORDERS = 7,
    FILE_ENCRYPTION = 8,
    ELEMENT_TYPE = 1,
    ELEMENT_REPETITION = 3,
    ELEMENT_NAME = 4,
    ELEMENT_CHILDREN = 5,
    ELEMENT_CONVERTED_TYPE = 6,
    ELEMENT_ID = 9,
    ELEMENT_LOGICAL_TYPE = 10,
    LOGICAL_TIME = 7,
    LOGICAL_TIMESTAMP = 8,
    UNIT_MICROS = 2,
    UNIT_NANOS = 3,
    GROUP_CHUNKS = 1,
    GROUP_ROWS = 3,
    GROUP_OFFSET = 5,
    GROUP_ORDINAL = 7,
    CHUNK_OFFSET = 2,
    CHUNK_ABOUT = 3,
    CHUNK_PAGE_OFFSETS = 4, /* and their size, then the pages' statistics and their size */
    CHUNK_PAGE_STATISTICS = 6,
    CHUNK_PAGE_STATISTICS_SIZE = 7,
    ABOUT_PATH = 3,
    ABOUT_SIZE = 7,
    ABOUT_DATA_OFFSET = 9,
    ABOUT_DICTIONARY_OFFSET = 11,
    ABOUT_STATISTICS = 12,
    ABOUT_BLOOM_OFFSET = 14,
    ABOUT_BLOOM_SIZE = 15
};

enum {
    REPEATED = 2,
    MAGIC_BYTES = 4,
    TRAILER_BYTES = 8
};

#define DAMAGED(err) FAIL(err, ERR_MALFORMED, "its footer is damaged")
#define ENCRYPTED(err) FAIL(err, ERR_UNSUPPORTED, "it is encrypted, which ClickHouse cannot read")

/* A reader that stands at a member of the struct at `in`; a broken one if there is none. */
static thrift member_of(thrift in, int32_t wanted) {
    THRIFT_EACH (id, &in) {
        if (id == wanted)
            return in;
        thrift_skip(&in);
    }
    in.broken = true;
    return in;
}

static int64_t number_of(thrift in, int32_t wanted) {
    thrift member = member_of(in, wanted);
    return member.broken ? ABSENT : thrift_int(&member);
}

static parquet_element read_element(thrift *in) {
    parquet_element out = {.physical = PHYSICAL_GROUP, .name = slice_of(""), .id = ABSENT};
    THRIFT_EACH (id, in) {
        if (id == ELEMENT_TYPE)
            out.physical = thrift_int32(in);
        else if (id == ELEMENT_REPETITION)
            out.repeated = thrift_int(in) == REPEATED;
        else if (id == ELEMENT_NAME)
            out.name = thrift_bytes(in);
        else if (id == ELEMENT_CHILDREN)
            out.child_count = (uint32_t)thrift_int32(in);
        else if (id == ELEMENT_ID)
            out.id = thrift_int32(in);
        else
            thrift_skip(in);
    }
    out.physical = out.child_count ? PHYSICAL_GROUP : out.physical;
    return out;
}

status parquet_edit_open(arena *scope, slice tail, parquet_edit *out, error *err) {
    if (tail.size <= TRAILER_BYTES ||
        memcmp(tail.data + tail.size - MAGIC_BYTES, PARQUET_MAGIC, MAGIC_BYTES) != 0)
        return FAIL(err, ERR_MALFORMED, "it is not a Parquet file, as its manifest says");
    *out = (parquet_edit){.stored = thrift_open((slice){tail.data, tail.size - TRAILER_BYTES})};
    thrift in = member_of(out->stored, FILE_SCHEMA);
    thrift_list list = thrift_enter_list(&in);
    TRY(footer_check_limit(list.count, 3 * (size_t)FOOTER_MOST_COLUMNS, "columns", err));
    while (thrift_next_element(&in, &list)) {
        parquet_element *element = VECTOR_PUSH(scope, &out->elements);
        TRY_ALLOC(element, err);
        *element = read_element(&in);
        if (element->physical == PHYSICAL_GROUP)
            continue;
        size_t *leaf = VECTOR_PUSH(scope, &out->leaves);
        TRY_ALLOC(leaf, err);
        *leaf = list.taken - 1;
    }
    return in.broken ? DAMAGED(err) : OK;
}

static bool measure_pages(thrift group, parquet_run *run) {
    thrift chunks = member_of(group, GROUP_CHUNKS);
    for (thrift_list list = thrift_enter_list(&chunks); thrift_next_element(&chunks, &list);) {
        thrift about = member_of(thrift_defer(&chunks), CHUNK_ABOUT);
        int64_t start = number_of(about, ABOUT_DATA_OFFSET), size = number_of(about, ABOUT_SIZE);
        int64_t dictionary = number_of(about, ABOUT_DICTIONARY_OFFSET), end = 0;
        start = dictionary > 0 && dictionary < start ? dictionary : start;
        if (start < MAGIC_BYTES || size < 0 || __builtin_add_overflow(start, size, &end))
            return false;
        run->start = start < run->start ? start : run->start;
        run->end = end > run->end ? end : run->end;
    }
    return !chunks.broken && run->start <= run->end;
}

status parquet_edit_row_groups(arena *scope, const parquet_edit *edit, parquet_runs *out,
                               error *err) {
    *out = (parquet_runs){0};
    thrift in = member_of(edit->stored, FILE_ROW_GROUPS);
    int64_t end = 0;
    for (thrift_list list = thrift_enter_list(&in); thrift_next_element(&in, &list);) {
        thrift group = thrift_defer(&in);
        parquet_run *run = VECTOR_PUSH(scope, out);
        TRY_ALLOC(run, err);
        *run = (parquet_run){list.taken - 1, 1, number_of(group, GROUP_ROWS), INT64_MAX, 0};
        if (run->rows < 0 || run->rows > INT32_MAX || !measure_pages(group, run) ||
            run->start < end)
            return DAMAGED(err);
        end = run->end;
    }
    return in.broken ? DAMAGED(err) : OK;
}

static void put_label(thrift_out *element, parquet_label label) {
    thrift_out logical = thrift_put_struct(element, ELEMENT_LOGICAL_TYPE);
    thrift_out kind =
        thrift_put_struct(&logical, label == LABEL_TIME_MICROS ? LOGICAL_TIME : LOGICAL_TIMESTAMP);
    thrift_put_field(&kind, 1, THRIFT_FALSE); /* isAdjustedToUTC */
    thrift_out units = thrift_put_struct(&kind, 2);
    thrift_out unit =
        thrift_put_struct(&units, label == LABEL_LOCAL_NANOS ? UNIT_NANOS : UNIT_MICROS);
    thrift_end(&unit);
    thrift_end(&units);
    thrift_end(&kind);
    thrift_end(&logical);
}

static void copy_element(const parquet_element *edited, size_t added, buf *out, thrift *in) {
    thrift_out element = {out, 0};
    THRIFT_EACH (id, in) {
        bool is_label = id == ELEMENT_CONVERTED_TYPE || id == ELEMENT_LOGICAL_TYPE;
        if (id == ELEMENT_NAME) {
            thrift_put_bytes(&element, id, edited->name);
        } else if (id == ELEMENT_CHILDREN) {
            thrift_put_int(&element, id, THRIFT_I32, (int64_t)(edited->child_count + added));
        } else if (id != ELEMENT_ID && (!is_label || edited->label == LABEL_AS_STORED)) {
            thrift_copy_field(&element, id, in);
            continue;
        }
        thrift_skip(in);
    }
    if (edited->id != ABSENT)
        thrift_put_int(&element, ELEMENT_ID, THRIFT_I32, edited->id);
    if (edited->label > LABEL_NONE)
        put_label(&element, edited->label);
    thrift_end(&element);
}

static status copy_schema(const parquet_edit *edit, thrift_out *file, thrift *in, error *err) {
    thrift_list list = thrift_enter_list(in);
    if (list.count != edit->elements.count)
        return DAMAGED(err);
    thrift_put_list(file, FILE_SCHEMA, THRIFT_STRUCT, list.count + edit->added_count);
    for (size_t i = 0; thrift_next_element(in, &list); i++)
        copy_element(&edit->elements.items[i], i ? 0 : edit->added_count, file->out, in);
    for (size_t i = 0; i < edit->added_count; i++)
        TRY(edit->put_added_element(edit->context, i, err));
    return OK;
}

/* Writers put 0 for an offset that they do not give. In a join, `only->start` may be negative. */
static void move_offset(const parquet_run *only, thrift_out *to, int32_t id, thrift *in) {
    int64_t offset = thrift_int(in);
    int64_t moved = 0;
    if (offset <= 0 || offset < only->start ||
        __builtin_sub_overflow(offset, only->start - MAGIC_BYTES, &moved))
        moved = 0;
    thrift_put_int(to, id, THRIFT_I64, moved);
}

static void copy_about(const parquet_run *only, const parquet_element *of, thrift_out about,
                       thrift *in) {
    THRIFT_EACH (id, in) {
        bool hides_path = id == ABOUT_PATH && of->hides_path;
        if (hides_path)
            thrift_put_list(&about, id, THRIFT_BINARY, 0);
        if (hides_path || (id == ABOUT_STATISTICS && of->hides_statistics) ||
            (only && (id == ABOUT_BLOOM_OFFSET || id == ABOUT_BLOOM_SIZE)))
            thrift_skip(in);
        else if (only && id >= ABOUT_DATA_OFFSET && id <= ABOUT_DICTIONARY_OFFSET)
            move_offset(only, &about, id, in);
        else
            thrift_copy_field(&about, id, in);
    }
    thrift_end(&about);
}

/* The page indexes lie after the last row group, so a file that is cut loses them. */
static void copy_chunk(const parquet_run *only, const parquet_element *of, buf *out, thrift *in) {
    thrift_out chunk = {out, 0};
    THRIFT_EACH (id, in) {
        bool is_index = id >= CHUNK_PAGE_OFFSETS && id <= CHUNK_PAGE_STATISTICS_SIZE;
        if (id == CHUNK_ABOUT)
            copy_about(only, of, thrift_put_struct(&chunk, id), in);
        else if (is_index && (only || (id >= CHUNK_PAGE_STATISTICS && of->hides_statistics)))
            thrift_skip(in);
        else if (only && id == CHUNK_OFFSET)
            move_offset(only, &chunk, id, in);
        else
            thrift_copy_field(&chunk, id, in);
    }
    thrift_end(&chunk);
}

static status copy_chunks(const parquet_edit *edit, int64_t rows, thrift_out *group, thrift *in,
                          error *err) {
    thrift_list list = thrift_enter_list(in);
    if (list.count != edit->leaves.count)
        return DAMAGED(err);
    thrift_put_list(group, GROUP_CHUNKS, THRIFT_STRUCT, list.count + edit->added_count);
    for (size_t i = 0; thrift_next_element(in, &list); i++)
        copy_chunk(edit->only, &edit->elements.items[edit->leaves.items[i]], group->out, in);
    for (size_t i = 0; i < edit->added_count; i++)
        TRY(edit->put_added_chunk(edit->context, i, rows, err));
    return OK;
}

static status copy_row_group(const parquet_edit *edit, buf *out, thrift *in, error *err) {
    int64_t rows = edit->added_count ? number_of(*in, GROUP_ROWS) : 0;
    thrift_out group = {out, 0};
    THRIFT_EACH (id, in) {
        if (id == GROUP_CHUNKS)
            TRY(copy_chunks(edit, rows, &group, in, err));
        else if (edit->only && id == GROUP_OFFSET)
            move_offset(edit->only, &group, id, in);
        else if (edit->only && id == GROUP_ORDINAL)
            thrift_skip(in);
        else
            thrift_copy_field(&group, id, in);
    }
    thrift_end(&group);
    return OK;
}

static status copy_run(const parquet_edit *edit, thrift_list list, buf *out, thrift *in,
                       error *err) {
    const parquet_run *only = edit->only;
    for (size_t i = 0; thrift_next_element(in, &list); i++) {
        if (only && (i < only->first || i - only->first >= only->count))
            thrift_skip(in);
        else
            TRY(copy_row_group(edit, out, in, err));
    }
    return OK;
}

static status copy_row_groups(const parquet_edit *edit, thrift_out *file, thrift *in, error *err) {
    if (edit->joined) {
        thrift_skip(in);
        thrift_put_list(file, FILE_ROW_GROUPS, THRIFT_STRUCT, edit->joined->count);
        buf_slice(file->out, buf_contents(&edit->joined->row_groups));
        return OK;
    }
    thrift_list list = thrift_enter_list(in);
    thrift_put_list(file, FILE_ROW_GROUPS, THRIFT_STRUCT,
                    edit->only ? edit->only->count : list.count);
    return copy_run(edit, list, file->out, in, err);
}

status parquet_edit_write_kind(const parquet_edit *edit, buf *out, error *err) {
    thrift in = edit->stored;
    thrift_out kind = {out, 0};
    THRIFT_EACH (id, &in) {
        if (id == FILE_ENCRYPTION)
            return ENCRYPTED(err);
        if (id == FILE_SCHEMA || id == FILE_WRITER || id == FILE_COLUMN_ORDERS)
            thrift_copy_field(&kind, id, &in);
        else
            thrift_skip(&in);
    }
    return in.broken ? DAMAGED(err) : OK;
}

status parquet_join_add(parquet_join *join, const parquet_edit *edit, error *err) {
    parquet_run after_others = *edit->only;
    after_others.start -= join->page_bytes;
    parquet_edit moved = *edit;
    moved.only = &after_others;
    thrift in = member_of(edit->stored, FILE_ROW_GROUPS);
    thrift_list list = thrift_enter_list(&in);
    TRY(copy_run(&moved, list, &join->row_groups, &in, err));
    join->count += edit->only->count;
    join->rows += edit->only->rows;
    join->page_bytes += edit->only->end - edit->only->start;
    return in.broken ? DAMAGED(err) : buf_check(&join->row_groups, "the footer", err);
}

static void copy_column_orders(const parquet_edit *edit, thrift_out *file, thrift *in) {
    thrift_list list = thrift_enter_list(in);
    thrift_put_list(file, FILE_COLUMN_ORDERS, THRIFT_STRUCT, list.count + edit->added_count);
    while (thrift_next_element(in, &list))
        thrift_copy_value(file->out, in);
    for (size_t i = 0; i < edit->added_count; i++) {
        thrift_out order = {file->out, 0}, by_type = thrift_put_struct(&order, 1);
        thrift_end(&by_type);
        thrift_end(&order);
    }
}

status parquet_edit_write(const parquet_edit *edit, buf *out, error *err) {
    size_t start = out->size;
    thrift in = edit->stored;
    thrift_out file = {out, 0};
    THRIFT_EACH (id, &in) {
        if (id == FILE_SCHEMA) {
            TRY(copy_schema(edit, &file, &in, err));
        } else if (id == FILE_ROWS && (edit->only || edit->joined)) {
            thrift_skip(&in);
            thrift_put_int(&file, id, THRIFT_I64,
                           edit->only ? edit->only->rows : edit->joined->rows);
        } else if (id == FILE_ROW_GROUPS) {
            TRY(copy_row_groups(edit, &file, &in, err));
        } else if (id == FILE_COLUMN_ORDERS) {
            copy_column_orders(edit, &file, &in);
        } else if (id == FILE_KEY_VALUES) {
            thrift_skip(&in);
        } else if (id == FILE_ENCRYPTION) {
            return ENCRYPTED(err);
        } else {
            thrift_copy_field(&file, id, &in);
        }
    }
    if (in.broken)
        return DAMAGED(err);
    thrift_end(&file);
    size_t size = out->size - start;
    for (int shift = 0; shift < 32; shift += 8)
        buf_char(out, (char)(size >> shift));
    buf_text(out, PARQUET_MAGIC);
    return OK;
}
