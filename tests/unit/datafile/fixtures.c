#include "datafile/fixtures.h"

#include <stdlib.h>

enum {
    DATA_BYTES = 100
};

static void put_varint(buf *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        buf_char(out, (char)(number | 0x80));
    buf_char(out, (char)number);
}

static uint64_t zigzag(int64_t number) {
    return (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
}

static void put_text(buf *out, slice text) {
    bool is_hex = text.data[0] == '#';
    put_varint(out, is_hex ? text.size / 2 : text.size);
    if (!is_hex)
        buf_slice(out, text);
    for (size_t i = 1; is_hex && i < text.size; i += 2)
        buf_char(out, (char)strtol((char[]){text.data[i], text.data[i + 1], 0}, NULL, 16));
}

static int thrift_type(const json *node) {
    static const int types[] = {
        [JSON_INTEGER] = 6, [JSON_STRING] = 8, [JSON_ARRAY] = 9, [JSON_OBJECT] = 12};
    return !node ? 12 : node->type == JSON_BOOL ? 2 - node->boolean : types[node->type];
}

static void put_thrift(buf *out, const json *node) {
    if (node->type == JSON_INTEGER)
        put_varint(out, zigzag(node->integer));
    if (node->type == JSON_STRING)
        put_text(out, node->text);
    if (node->type == JSON_ARRAY) {
        buf_char(out, (char)(0xf0 | thrift_type(json_first(node))));
        put_varint(out, json_count(node));
    }
    JSON_EACH (child, node) {
        if (node->type == JSON_OBJECT) {
            buf_char(out, (char)thrift_type(child));
            put_varint(out, zigzag(strtol(child->key, NULL, 10)));
        }
        put_thrift(out, child);
    }
    if (node->type == JSON_OBJECT)
        buf_char(out, 0);
}

static void put_protobuf(buf *out, const json *message);

static void put_protobuf_field(buf *out, const char *key, const json *node) {
    uint64_t tag = strtoul(key, NULL, 10) << 3;
    if (node->type == JSON_ARRAY) {
        JSON_EACH (element, node)
            put_protobuf_field(out, key, element);
    } else if (node->type == JSON_INTEGER) {
        put_varint(out, tag);
        put_varint(out, strchr(key, 'z') ? zigzag(node->integer) : (uint64_t)node->integer);
    } else if (node->type == JSON_NUMBER || node->type == JSON_NULL) {
        double real = strtod(node->type == JSON_NULL ? "nan" : node->text.data, NULL);
        put_varint(out, tag | 1);
        buf_append(out, &real, sizeof real);
    } else if (node->type == JSON_STRING) {
        put_varint(out, tag | 2);
        put_text(out, node->text);
    } else {
        buf inner = buf_make(&test_scope, MIB);
        put_protobuf(&inner, node);
        put_varint(out, tag | 2);
        put_varint(out, inner.size);
        buf_slice(out, buf_contents(&inner));
    }
}

static void put_protobuf(buf *out, const json *message) {
    JSON_EACH (field, message)
        put_protobuf_field(out, field->key, field);
}

static buf start_file(const char *magic) {
    buf file = buf_make(&test_scope, 16 * MIB);
    buf_format(&file, "%-*s", DATA_BYTES, magic);
    return file;
}

slice parquet_file(const char *file_metadata) {
    buf file = start_file("PAR1");
    put_thrift(&file, test_json(file_metadata));
    uint32_t size = (uint32_t)file.size - DATA_BYTES;
    buf_append(&file, &size, sizeof size);
    buf_text(&file, "PAR1");
    return buf_contents(&file);
}

slice orc_file(const char *footer, int writer_version) {
    buf file = start_file("ORC");
    put_protobuf(&file, test_json(footer));
    size_t end = file.size;
    put_protobuf(
        &file, test_json(TEXT("{'1':%zu,'6':%d,'8000':'ORC'}", end - DATA_BYTES, writer_version)));
    buf_char(&file, (char)(file.size - end));
    return buf_contents(&file);
}

static const char *members(const json *object) {
    const char *text = test_json_text(object);
    return TEXT("%s%.*s", json_count(object) ? "," : "", (int)strlen(text) - 2, text + 1);
}

const char *parquet_column(const char *element, const char *chunks) {
    int64_t physical = json_get(test_json(TEXT("{%s}", element)), "1")->integer;
    buf groups = buf_make(&test_scope, MIB);
    int count = 0;
    JSON_EACH (chunk, test_json(chunks)) {
        buf_format(&groups, "%s{'3':10,'1':[{'3':{'1':%d,'5':10,'7':8,'9':%d%s}}]}",
                   count ? "," : "", (int)physical, 4 + 8 * count, members(chunk));
        count++;
    }
    return TEXT("{'2':[{'4':'root','5':1},{'4':'c',%s}],'3':%d,'4':[%s],'7':[{'1':{}}]}", element,
                10 * count, buf_contents(&groups).data);
}

slice orc_column(const char *type, const char *stats, const char *more, int writer_version) {
    return orc_file(TEXT("{'3':{'1':3,'3':9,'5':10},'4':[{'1':12,'2':1,'3':'c'},{%s}],'6':10,"
                         "'7':[{'1':10},{'1':10,%s}]%s}",
                         type, stats, more),
                    writer_version);
}

table_metadata *table_with(const char *fields, const char *spec, const char *properties) {
    table_metadata *table = NEW(&test_scope, table_metadata);
    table->schemas = NEW(&test_scope, schema);
    table->specs = NEW(&test_scope, partition_spec);
    ASSERT_OK(schema_parse(&test_scope, test_json(TEXT("{'fields':[%s]}", fields)), table->schemas,
                           &test_error));
    ASSERT_OK(partition_spec_parse(&test_scope, test_json(TEXT("[%s]", spec)), table->specs,
                                   &test_error));
    ASSERT_OK(json_to_pairs(&test_scope, test_json(TEXT("{%s}", properties)), &table->properties,
                            &test_error));
    table->schema_count = table->spec_count = 1;
    table->current_schema = table->schemas;
    table->default_spec = table->specs;
    return table;
}

table_metadata *table_of(const char *type) {
    return table_with(TEXT("{'id':1,'name':'c','required':false,'type':'%s'}", type), "", "");
}

status inspect_slice(slice contents, inspected_file *out) {
    const location where = {STORE_FILE, "file:///in/part", "", "/in/part"};
    return inspect_bytes(&test_scope, &where, contents, out, &test_error);
}

status bind_slice(const table_metadata *table, slice contents, bound_files *out) {
    inspected_file file;
    TRY(inspect_slice(contents, &file));
    return inspect_bind(&test_scope, table, &file, 1, out, &test_error);
}

const char *hex_of(slice bytes) {
    buf text = buf_make(&test_scope, MIB);
    buf_hex(&text, bytes.data, bytes.size);
    return bytes.data ? buf_contents(&text).data : "-";
}

const char *bounds_in(const table_metadata *table, slice contents) {
    bound_files bound;
    ASSERT_OK(bind_slice(table, contents, &bound));
    cr_assert_gt(bound.files->column_count, 0);
    return TEXT("%s..%s", hex_of(bound.files->columns->lower), hex_of(bound.files->columns->upper));
}
