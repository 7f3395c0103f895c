/* Copies a Parquet footer, member by member, with these changes:
 * - columns get their shown names and lose their ids, and constant columns are added;
 * - the key-value metadata goes, since a writer's own schema in it would bring the old names back;
 * - a float column that may hold a NaN loses its statistics, which leave NaNs out. */
#include "datafile/parquet.h"
#include "gateway/derive/parquet_constant.h"
#include "gateway/derive/thrift_out.h"

/* Field ids in parquet.thrift. */
enum {
    FILE_SCHEMA = 2,
    FILE_ROW_GROUPS = 4,
    FILE_KEY_VALUES = 5,
    FILE_COLUMN_ORDERS = 7,
    FILE_ENCRYPTION = 8,
    ELEMENT_TYPE = 1,
    ELEMENT_REPETITION = 3,
    ELEMENT_NAME = 4,
    ELEMENT_CHILDREN = 5,
    ELEMENT_ID = 9,
    GROUP_CHUNKS = 1,
    GROUP_ROWS = 3,
    CHUNK_ABOUT = 3,
    CHUNK_INDEX_OFFSET = 6,
    CHUNK_INDEX_SIZE = 7,
    ABOUT_PATH = 3,
    ABOUT_STATISTICS = 12
};

enum {
    REPEATED = 2,
    TRAILER_BYTES = 8
};

typedef struct {
    size_t column;
    bool hides_statistics;
} leaf;

typedef struct {
    footer_edit *edit;
    VECTOR(leaf) leaves;
} parquet_edit;

static status read_element(parquet_edit *self, thrift *in, error *err) {
    footer_edit *edit = self->edit;
    stored_column *column = VECTOR_PUSH(edit->work, &edit->columns);
    TRY_ALLOC(column, err);
    *column = (stored_column){.name = slice_of(""), .id = ABSENT};
    int32_t physical = PHYSICAL_GROUP;
    THRIFT_EACH (id, in) {
        if (id == ELEMENT_TYPE)
            physical = thrift_int32(in);
        else if (id == ELEMENT_REPETITION)
            column->repeated = thrift_int(in) == REPEATED;
        else if (id == ELEMENT_NAME)
            column->name = thrift_bytes(in);
        else if (id == ELEMENT_CHILDREN)
            column->child_count = (uint32_t)thrift_int32(in);
        else if (id == ELEMENT_ID)
            column->id = thrift_int32(in);
        else
            thrift_skip(in);
    }
    if (column->child_count > 0 || physical == PHYSICAL_GROUP)
        return OK;
    leaf *found = VECTOR_PUSH(edit->work, &self->leaves);
    TRY_ALLOC(found, err);
    bool is_real = physical == PHYSICAL_FLOAT || physical == PHYSICAL_DOUBLE;
    *found = (leaf){edit->columns.count - 1, is_real && edit->file->may_hold_nan};
    return OK;
}

static status read_schema(parquet_edit *self, thrift in, error *err) {
    THRIFT_EACH (id, &in) {
        if (id != FILE_SCHEMA) {
            thrift_skip(&in);
            continue;
        }
        thrift_list list = thrift_enter_list(&in);
        TRY(footer_check_limit(list.count, 3 * (size_t)FOOTER_MOST_COLUMNS, "columns", err));
        while (thrift_next_element(&in, &list))
            TRY(read_element(self, &in, err));
        break;
    }
    return in.broken ? DAMAGED_FOOTER(err) : columns_rename(self->edit, err);
}

static status copy_schema(footer_edit *edit, thrift_out *file, thrift *in, error *err) {
    thrift_list list = thrift_enter_list(in);
    if (list.count != edit->columns.count)
        return DAMAGED_FOOTER(err);
    thrift_put_list(file, FILE_SCHEMA, THRIFT_STRUCT, list.count + edit->constants.count);
    while (thrift_next_element(in, &list)) {
        const stored_column *column = &edit->columns.items[list.taken - 1];
        thrift_out element = {file->out, 0};
        THRIFT_EACH (id, in) {
            if (id == ELEMENT_NAME) {
                thrift_put_bytes(&element, id, column->shown_name);
            } else if (id == ELEMENT_CHILDREN && list.taken == 1) {
                thrift_put_int(&element, id, THRIFT_I32,
                               (int64_t)(column->child_count + edit->constants.count));
            } else if (id != ELEMENT_ID) {
                thrift_copy_field(&element, id, in);
                continue;
            }
            thrift_skip(in);
        }
        thrift_end(&element);
    }
    for (size_t i = 0; i < edit->constants.count; i++)
        TRY(constant_put_element(edit, &edit->constants.items[i], err));
    return OK;
}

static void copy_about(const footer_edit *edit, const leaf *of, thrift_out about, thrift *in) {
    THRIFT_EACH (id, in) {
        /* Older readers find statistics by this path. A new one could outgrow the room. */
        bool is_stale_path = id == ABOUT_PATH && edit->columns.items[of->column].path_changed;
        if (is_stale_path)
            thrift_put_list(&about, id, THRIFT_BINARY, 0);
        if (is_stale_path || (id == ABOUT_STATISTICS && of->hides_statistics))
            thrift_skip(in);
        else
            thrift_copy_field(&about, id, in);
    }
    thrift_end(&about);
}

static void copy_chunk(footer_edit *edit, const leaf *of, thrift *in) {
    thrift_out chunk = {&edit->footer, 0};
    THRIFT_EACH (id, in) {
        if (id == CHUNK_ABOUT)
            copy_about(edit, of, thrift_put_struct(&chunk, id), in);
        else if ((id == CHUNK_INDEX_OFFSET || id == CHUNK_INDEX_SIZE) && of->hides_statistics)
            thrift_skip(in);
        else
            thrift_copy_field(&chunk, id, in);
    }
    thrift_end(&chunk);
}

static int64_t rows_of(thrift group) {
    THRIFT_EACH (id, &group) {
        if (id == GROUP_ROWS)
            return thrift_int(&group);
        thrift_skip(&group);
    }
    return ABSENT;
}

static status copy_row_group(const parquet_edit *self, thrift *in, error *err) {
    footer_edit *edit = self->edit;
    int64_t rows = edit->constants.count ? rows_of(*in) : 0;
    thrift_out group = {&edit->footer, 0};
    THRIFT_EACH (id, in) {
        if (id != GROUP_CHUNKS) {
            thrift_copy_field(&group, id, in);
            continue;
        }
        thrift_list list = thrift_enter_list(in);
        if (list.count != self->leaves.count)
            return DAMAGED_FOOTER(err);
        thrift_put_list(&group, id, THRIFT_STRUCT, list.count + edit->constants.count);
        for (size_t i = 0; thrift_next_element(in, &list) && i < self->leaves.count; i++)
            copy_chunk(edit, &self->leaves.items[i], in);
        for (size_t i = 0; i < edit->constants.count; i++)
            TRY(constant_put_chunk(edit, &edit->constants.items[i], rows, err));
    }
    thrift_end(&group);
    return OK;
}

static void copy_column_orders(const footer_edit *edit, thrift_out *file, thrift *in) {
    thrift_list list = thrift_enter_list(in);
    thrift_put_list(file, FILE_COLUMN_ORDERS, THRIFT_STRUCT, list.count + edit->constants.count);
    while (thrift_next_element(in, &list))
        thrift_copy_value(file->out, in);
    for (size_t i = 0; i < edit->constants.count; i++) {
        thrift_out order = {file->out, 0}, by_type = thrift_put_struct(&order, 1);
        thrift_end(&by_type);
        thrift_end(&order);
    }
}

status parquet_footer_edit(footer_edit *edit, slice tail, error *err) {
    if (tail.size <= TRAILER_BYTES || memcmp(tail.data + tail.size - 4, "PAR1", 4) != 0)
        return FAIL(err, ERR_MALFORMED, "it is not a Parquet file, as its manifest says");
    parquet_edit self = {.edit = edit};
    thrift in = thrift_open((slice){tail.data, tail.size - TRAILER_BYTES});
    TRY(read_schema(&self, in, err));
    thrift_out file = {&edit->footer, 0};
    THRIFT_EACH (id, &in) {
        if (id == FILE_SCHEMA) {
            TRY(copy_schema(edit, &file, &in, err));
        } else if (id == FILE_ROW_GROUPS) {
            thrift_list list = thrift_enter_list(&in);
            thrift_put_list(&file, id, THRIFT_STRUCT, list.count);
            while (thrift_next_element(&in, &list))
                TRY(copy_row_group(&self, &in, err));
        } else if (id == FILE_COLUMN_ORDERS) {
            copy_column_orders(edit, &file, &in);
        } else if (id == FILE_KEY_VALUES) {
            thrift_skip(&in);
        } else if (id == FILE_ENCRYPTION) {
            return FAIL(err, ERR_UNSUPPORTED, "it is encrypted, which ClickHouse cannot read");
        } else {
            thrift_copy_field(&file, id, &in);
        }
    }
    if (in.broken)
        return DAMAGED_FOOTER(err);
    thrift_end(&file);
    size_t size = edit->footer.size;
    for (int shift = 0; shift < 32; shift += 8)
        buf_char(&edit->footer, (char)(size >> shift));
    buf_text(&edit->footer, "PAR1");
    return OK;
}
