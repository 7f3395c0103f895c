/* A constant column is required, so its pages hold no levels, and they are not compressed. */
#include "gateway/derive/parquet_constant.h"

#include "clickhouse/faults.h"
#include "datafile/parquet.h"

/* The numbers of parquet.thrift. */
enum {
    NO_ANNOTATION = -1,
    AS_UTF8 = 0,
    AS_DECIMAL = 5,
    AS_DATE = 6,
    AS_TIMESTAMP_MICROS = 10,
    AS_LOGICAL_UUID = 14,
    ENCODING_PLAIN = 0,
    ENCODING_RLE = 3,
    ENCODING_RLE_DICTIONARY = 8,
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2
};

typedef struct {
    type_kind kind;
    parquet_physical physical;
    int annotation;
} parquet_form;

static const parquet_form forms[] = {
    {TYPE_BOOLEAN, PHYSICAL_BOOLEAN, NO_ANNOTATION},
    {TYPE_INT, PHYSICAL_INT32, NO_ANNOTATION},
    {TYPE_LONG, PHYSICAL_INT64, NO_ANNOTATION},
    {TYPE_FLOAT, PHYSICAL_FLOAT, NO_ANNOTATION},
    {TYPE_DOUBLE, PHYSICAL_DOUBLE, NO_ANNOTATION},
    {TYPE_DECIMAL, PHYSICAL_FIXED, AS_DECIMAL},
    {TYPE_DATE, PHYSICAL_INT32, AS_DATE},
    {TYPE_TIMESTAMPTZ, PHYSICAL_INT64, AS_TIMESTAMP_MICROS},
    {TYPE_STRING, PHYSICAL_BYTES, AS_UTF8},
    {TYPE_UUID, PHYSICAL_FIXED, NO_ANNOTATION},
    {TYPE_FIXED, PHYSICAL_FIXED, NO_ANNOTATION},
    {TYPE_BINARY, PHYSICAL_BYTES, NO_ANNOTATION},
};

static status form_of(const schema_field *field, const parquet_form **out, error *err) {
    for (*out = forms; *out != forms + COUNT_OF(forms); ++*out)
        if ((*out)->kind == field->type.kind)
            return OK;
    return fault_refuse(field->initial_default ? FAULT_INITIAL_DEFAULT : FAULT_PARTITION_COLUMN,
                        field->name, err);
}

static size_t fixed_width(const data_type *type) {
    if (type->kind == TYPE_DECIMAL)
        return decimal_width(type->precision);
    return type->kind == TYPE_UUID ? 16 : (size_t)type->length;
}

status constant_put_element(footer_edit *edit, const constant_column *column, error *err) {
    const data_type *type = &column->field->type;
    const parquet_form *form = NULL;
    TRY(form_of(column->field, &form, err));
    thrift_out element = {&edit->footer, 0};
    thrift_put_int(&element, 1, THRIFT_I32, form->physical);
    if (form->physical == PHYSICAL_FIXED)
        thrift_put_int(&element, 2, THRIFT_I32, (int64_t)fixed_width(type));
    thrift_put_int(&element, 3, THRIFT_I32, 0); /* required */
    thrift_put_bytes(&element, 4, slice_of(column->field->name));
    if (form->annotation != NO_ANNOTATION)
        thrift_put_int(&element, 6, THRIFT_I32, form->annotation);
    if (type->kind == TYPE_DECIMAL) {
        thrift_put_int(&element, 7, THRIFT_I32, type->scale);
        thrift_put_int(&element, 8, THRIFT_I32, type->precision);
    }
    if (type->kind == TYPE_UUID) {
        thrift_out logical = thrift_put_struct(&element, 10);
        thrift_out uuid = thrift_put_struct(&logical, AS_LOGICAL_UUID);
        thrift_end(&uuid);
        thrift_end(&logical);
    }
    thrift_end(&element);
    return OK;
}

static void put_length(buf *out, size_t length) {
    for (int shift = 0; shift < 32; shift += 8)
        buf_char(out, (char)(length >> shift));
}

static status put_plain(buf *out, const constant_column *column, const parquet_form *form,
                        error *err) {
    const data_type *type = &column->field->type;
    scalar value;
    scalar_room room;
    TRY(scalar_decode(type, column->value, &value, err));
    slice bytes = scalar_bytes(&value, &room);
    if (form->physical == PHYSICAL_BYTES)
        put_length(out, bytes.size);
    for (size_t size = bytes.size; type->kind == TYPE_DECIMAL && size < fixed_width(type); size++)
        buf_char(out, (char)(value.decimal < 0 ? -1 : 0));
    buf_slice(out, bytes);
    if (form->physical == PHYSICAL_FIXED && out->size != fixed_width(type) && !out->failure)
        return FAIL(err, ERR_MALFORMED, "the value of '%s' does not fit its type",
                    column->field->name);
    return buf_check(out, "a column's value", err);
}

static void put_page(buf *out, int kind, int64_t values, int encoding, slice body) {
    thrift_out header = {out, 0};
    thrift_put_int(&header, 1, THRIFT_I32, kind);
    thrift_put_int(&header, 2, THRIFT_I32, (int64_t)body.size);
    thrift_put_int(&header, 3, THRIFT_I32, (int64_t)body.size);
    thrift_out detail = thrift_put_struct(&header, kind == PAGE_DATA ? 5 : 7);
    thrift_put_int(&detail, 1, THRIFT_I32, values);
    thrift_put_int(&detail, 2, THRIFT_I32, encoding);
    for (int32_t levels = 3; kind == PAGE_DATA && levels <= 4; levels++)
        thrift_put_int(&detail, levels, THRIFT_I32, ENCODING_RLE);
    thrift_end(&detail);
    thrift_end(&header);
    buf_slice(out, body);
}

/* A boolean has no dictionary: its run holds the value itself. */
static status put_pages(footer_edit *edit, const constant_column *column, const parquet_form *form,
                        int64_t rows, int64_t *data_offset, error *err) {
    SCRATCH(work);
    bool is_boolean = form->physical == PHYSICAL_BOOLEAN;
    buf value = buf_make(&work, edit->pages.limit);
    buf run = buf_make(&work, KIB), body = buf_make(&work, KIB);
    TRY(put_plain(&value, column, form, err));
    put_varint(&run, (uint64_t)rows << 1);
    buf_char(&run, (char)(is_boolean && value.data[0]));
    if (is_boolean) {
        put_length(&body, run.size);
    } else {
        buf_char(&body, 1); /* the width of an index, in bits */
        put_page(&edit->pages, PAGE_DICTIONARY, 1, ENCODING_PLAIN, buf_contents(&value));
    }
    buf_slice(&body, buf_contents(&run));
    TRY_ALLOC(!run.failure && !body.failure, err);
    *data_offset = edit->offset + (int64_t)edit->pages.size;
    put_page(&edit->pages, PAGE_DATA, rows, is_boolean ? ENCODING_RLE : ENCODING_RLE_DICTIONARY,
             buf_contents(&body));
    return OK;
}

status constant_put_chunk(footer_edit *edit, const constant_column *column, int64_t rows,
                          error *err) {
    if (rows < 0 || rows > INT32_MAX / 2)
        return FAIL(err, ERR_LIMIT, "a row group has too many rows");
    const parquet_form *form = NULL;
    int64_t start = edit->offset + (int64_t)edit->pages.size, data_offset = 0;
    TRY(form_of(column->field, &form, err));
    TRY(put_pages(edit, column, form, rows, &data_offset, err));
    int64_t size = edit->offset + (int64_t)edit->pages.size - start;

    thrift_out chunk = {&edit->footer, 0};
    thrift_put_int(&chunk, 2, THRIFT_I64, start);
    thrift_out about = thrift_put_struct(&chunk, 3);
    thrift_put_int(&about, 1, THRIFT_I32, form->physical);
    thrift_put_list(&about, 2, THRIFT_I32, 1);
    thrift_put_number(about.out, data_offset == start ? ENCODING_RLE : ENCODING_RLE_DICTIONARY);
    thrift_put_list(&about, 3, THRIFT_BINARY, 0);
    thrift_put_int(&about, 4, THRIFT_I32, 0); /* not compressed */
    thrift_put_int(&about, 5, THRIFT_I64, rows);
    thrift_put_int(&about, 6, THRIFT_I64, size);
    thrift_put_int(&about, 7, THRIFT_I64, size);
    thrift_put_int(&about, 9, THRIFT_I64, data_offset);
    if (data_offset != start)
        thrift_put_int(&about, 11, THRIFT_I64, start);
    thrift_end(&about);
    thrift_end(&chunk);
    return OK;
}
