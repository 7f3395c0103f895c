/* Writes the call of a table function, with its files, format and columns.
 *
 * Enforces R6 (Read-only, no secrets) for file lists: the text names a collection instead of keys.
 * Enforces R7 (Confined) for globs in them: such a path is refused. */
#include "clickhouse/file_reader.h"

#include "base/url.h"
#include "clickhouse/sql.h"
#include "clickhouse/types.h"
#include "storage/alias.h"

status file_reader_check(const location *file, error *err) {
    const char *path = file->path;
    if (strpbrk(path, "*?{}") || strstr(path, "::"))
        return FAIL(err, ERR_UNSUPPORTED, "ClickHouse would take %s for a glob or an archive",
                    file->uri);
    if (file->store != STORE_FILE &&
        (!*path || *path == '/' || strstr(path, "//") || strstr(path, "/./") ||
         strchr(path, '\n') || !utf8_valid(slice_of(path))))
        return FAIL(err, ERR_UNSUPPORTED, "the key of %s would not survive in a URL", file->uri);
    return OK;
}

bool file_reader_can_share(const location *a, const location *b) {
    /* Files of one s3() call are written as {a,b,c}, which has no escape for a comma. */
    return location_same_bucket(a, b) &&
           (a->store == STORE_FILE || (!strchr(a->path, ',') && !strchr(b->path, ',')));
}

static bool is_within_character(slice text, size_t at) {
    return at < text.size && utf8_width(text.data + at, text.size - at) == 0;
}

/* How many first and last bytes all keys share. Each keeps a character of its own, since ClickHouse
 * does not expand a list that begins or ends with an empty item, and cuts a URL off where it is not
 * UTF-8. */
static void shared_ends(const file_reader *reader, size_t *head, size_t *tail) {
    slice first = slice_of(reader->files[0]->path);
    size_t shortest = first.size;
    *head = *tail = first.size;
    for (size_t i = 1; i < reader->count; i++) {
        slice key = slice_of(reader->files[i]->path);
        size_t start = 0, end = 0;
        while (start < *head && start < key.size && key.data[start] == first.data[start])
            start++;
        while (end < *tail && end < key.size &&
               key.data[key.size - 1 - end] == first.data[first.size - 1 - end])
            end++;
        *head = start;
        *tail = end;
        shortest = key.size < shortest ? key.size : shortest;
    }
    *head = *head < shortest ? *head : shortest - 1;
    while (*head > 0 && is_within_character(first, *head))
        --*head;
    *tail = *head + *tail < shortest ? *tail : shortest - 1 - *head;
    while (is_within_character(first, first.size - *tail))
        --*tail;
}

size_t file_reader_names_size(const location *const *files, size_t count) {
    size_t head = 0, tail = 0, size = 0;
    if (files[0]->store != STORE_FILE)
        shared_ends(&(file_reader){.files = files, .count = count}, &head, &tail);
    for (size_t i = 0; i < count; i++)
        size += strlen(files[i]->path) - head - tail + 1;
    return size;
}

/* The key, or the keys as head{a,b}tail. */
static void write_keys(buf *out, const file_reader *reader, void (*write)(buf *, slice)) {
    slice first = {reader->files[0]->path, strlen(reader->files[0]->path)};
    if (reader->count == 1) {
        write(out, first);
        return;
    }
    size_t head = 0, tail = 0;
    shared_ends(reader, &head, &tail);
    write(out, (slice){first.data, head});
    for (size_t i = 0; i < reader->count; i++) {
        const char *key = reader->files[i]->path;
        buf_char(out, i ? ',' : '{');
        write(out, (slice){key + head, strlen(key) - head - tail});
    }
    buf_char(out, '}');
    write(out, (slice){first.data + first.size - tail, tail});
}

static void write_url(buf *url, const file_reader *reader) {
    const location *first = reader->files[0];
    object_store_url(url, reader->access->store,
                     &(location){.store = first->store, .bucket = first->bucket, .path = ""});
    buf_text(url, text_ends_with(buf_contents(url).data, "/") ? "" : "/");
    write_keys(url, reader, url_encode_path);
}

/* The collection names the account. */
static void write_blobs(buf *out, const file_reader *reader) {
    SCRATCH(scope);
    const char *bucket = reader->files[0]->bucket;
    buf keys = buf_make(&scope, out->limit);
    write_keys(&keys, reader, buf_slice);
    sql_name(out, reader->access->collection);
    buf_text(out, ", container = ");
    sql_string(out, (slice){bucket, strcspn(bucket, "@")});
    buf_text(out, ", blob_path = ");
    sql_string_from(out, &keys);
}

/* Whether the arguments that follow are written as key = value. */
static bool write_files(buf *out, const file_reader *reader) {
    const engine_access *access = reader->access;
    if (reader->files[0]->store == STORE_FILE) {
        for (size_t i = 0; i < reader->count; i++) {
            buf_text(out, i ? ", " : "file([");
            sql_string(out, slice_of(reader->files[i]->path));
        }
        buf_char(out, ']');
        return false;
    }
    bool on_azure = location_is_on_azure(reader->files[0]);
    buf_format(out, "%s%s(", on_azure ? "azureBlobStorage" : "s3",
               access->cluster ? "Cluster" : "");
    if (access->cluster) {
        sql_string(out, slice_of(access->cluster));
        buf_text(out, ", ");
    }
    if (on_azure) {
        write_blobs(out, reader);
        return true;
    }
    if (access->collection) {
        sql_name(out, access->collection);
        buf_text(out, ", url = ");
    }
    SCRATCH(scope);
    buf url = buf_make(&scope, out->limit);
    write_url(&url, reader);
    sql_string_from(out, &url);
    return access->collection != NULL;
}

/* ClickHouse would otherwise gunzip a file that happens to be named *.gz. */
static bool has_odd_extension(const file_reader *reader) {
    for (size_t i = 0; i < reader->count; i++)
        if (!text_ends_with(reader->files[i]->path, ".parquet") &&
            !text_ends_with(reader->files[i]->path, ".orc"))
            return true;
    return false;
}

void file_reader_write(buf *out, const file_reader *reader) {
    SCRATCH(scope);
    bool is_orc = reader->format == FILE_ORC, keyed = write_files(out, reader);
    bool on_azure = location_is_on_azure(reader->files[0]);
    buf_format(out, ", %s'%s', %s", keyed ? "format = " : "", is_orc ? "ORC" : "Parquet",
               keyed ? "structure = " : "");
    buf structure = buf_make(&scope, out->limit);
    clickhouse_columns(&structure, reader->columns);
    sql_string_from(out, &structure);
    if (has_odd_extension(reader) && on_azure)
        buf_text(out, ", compression = 'none'");
    else if (has_odd_extension(reader))
        buf_text(out, keyed ? ", compression_method = 'none'" : ", 'none'");
    const char *format = is_orc ? "orc" : "parquet";
    buf_format(out,
               ") SETTINGS use_hive_partitioning = 0, input_format_%s_allow_missing_columns = 0, "
               "input_format_%s_case_insensitive_column_matching = 0, ",
               format, format);
    buf_text(out, is_orc ? "input_format_orc_reader_time_zone_name = 'GMT', " : "");
    buf_text(out,
             on_azure ? "azure_skip_empty_files = 0, azure_ignore_file_doesnt_exist = 0, " : "");
    write_reader_settings(out, reader->files[0]->store == STORE_FILE, reader->access->cluster);
}
