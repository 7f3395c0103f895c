/* Enforces the half of G1 (One authority) that says that a URL never changes its meaning: only a
 * holder of the key can make one, and it fits no other table, schema or name mapping. */
#include "table/gateway_pin.h"

#include <inttypes.h>
#include <openssl/crypto.h>

#define PIN_VERSION "v1"

enum {
    MOST_FOLDER_BYTES = 2 * TABLE_REF_MOST_BYTES + 1024,
    FOLDER_PARTS = 7
};

static status mac_of(const char *secret, slice folder, fingerprint *out, error *err) {
    digest key, mac;
    TRY_ALLOC(hmac_sha256(slice_of(secret), slice_of("icefence pin"), &key) &&
                  hmac_sha256((slice){(const char *)key.bytes, sizeof key.bytes}, folder, &mac),
              err);
    return fingerprint_of((slice){(const char *)mac.bytes, sizeof mac.bytes}, out, err);
}

static status mapping_of(const table_metadata *table, fingerprint *out, error *err) {
    return fingerprint_of(slice_of(pairs_text(&table->properties, NAME_MAPPING_PROPERTY, "")), out,
                          err);
}

status pin_make(arena *scope, const char *secret, const resolved_table *table, int64_t after,
                pin *out, error *err) {
    table_ref whole = {
        .catalog = catalog_name(table->catalog), .id = table->ref.id, .snapshot_id = ABSENT};
    *out = (pin){.table = table_ref_text(scope, &whole),
                 .snapshot_id = table->snapshot ? table->snapshot->id : ABSENT,
                 .after = after,
                 .schema_id = table->schema->id};
    TRY_ALLOC(out->table, err);
    TRY(fingerprint_of(slice_of(table->metadata->uuid), &out->uuid, err));
    TRY(mapping_of(table->metadata, &out->mapping, err));
    buf folder = buf_make(scope, MOST_FOLDER_BYTES);
    buf_format(&folder, PIN_VERSION "_%" PRId64 "_%d_%s_%s_%" PRId64 "_", out->snapshot_id,
               out->schema_id, out->uuid.text, out->mapping.text, after);
    /* In hex, since ClickHouse decodes a URL and then looks for globs in it. */
    buf_hex(&folder, out->table, strlen(out->table));
    TRY(buf_finish(&folder, "the table's name", &out->folder, err));
    return mac_of(secret, buf_contents(&folder), &out->bucket, err);
}

const char *pin_url(arena *scope, const char *address, const pin *of) {
    return text_format(scope, "http://%s/%s/%s/", address, of->bucket.text, of->folder);
}

const char *pin_key_of_path(arena *scope, const pin *of, const char *path) {
    buf key = buf_make(scope, MOST_FOLDER_BYTES + 4 * LOCATION_MOST_BYTES);
    buf_format(&key, "%s/" BY_PATH_FOLDER "/", of->folder);
    buf_hex(&key, path, strlen(path));
    return key.failure == OK ? key.data : NULL;
}

static bool take_fingerprint(const char *text, fingerprint *out) {
    if (strlen(text) != sizeof out->text - 1)
        return false;
    memcpy(out->text, text, sizeof out->text);
    return true;
}

status pin_parse(arena *scope, const char *secret, slice bucket, slice folder, pin *out,
                 error *err) {
    *out = (pin){0};
    TRY(mac_of(secret, folder, &out->bucket, err));
    if (bucket.size != strlen(out->bucket.text) ||
        CRYPTO_memcmp(bucket.data, out->bucket.text, bucket.size) != 0)
        return FAIL(err, ERR_DENIED,
                    "unknown pin: the URL is not from iceberg_url under this gateway's key, or the "
                    "gateway restarted during the query; run the query again");
    SCRATCH(work);
    text_list parts = {0};
    char *table = arena_zeroed(scope, folder.size + 1, 1);
    TRY_ALLOC(table && (out->folder = slice_copy(scope, folder)) &&
                  text_split(&work, out->folder, '_', &parts),
              err);
    int64_t schema_id = 0;
    if (parts.count != FOLDER_PARTS || !text_equal(parts.items[0], PIN_VERSION) ||
        !slice_to_int64(slice_of(parts.items[1]), &out->snapshot_id) ||
        !slice_to_int64(slice_of(parts.items[2]), &schema_id) ||
        !take_fingerprint(parts.items[3], &out->uuid) ||
        !take_fingerprint(parts.items[4], &out->mapping) ||
        !slice_to_int64(slice_of(parts.items[5]), &out->after) ||
        !OPENSSL_hexstr2buf_ex((unsigned char *)table, folder.size, NULL, parts.items[6], '\0'))
        return FAIL(err, ERR_UNSUPPORTED, "the URL is from another version of icefence");
    out->schema_id = (int32_t)schema_id;
    out->table = table;
    return OK;
}

status pin_check_table(const pin *of, const table_metadata *table, error *err) {
    fingerprint uuid;
    TRY(fingerprint_of(slice_of(table->uuid), &uuid, err));
    if (!text_equal(uuid.text, of->uuid.text))
        return FAIL(err, ERR_NOT_FOUND, "the table was created again since this URL was made");
    return OK;
}

status pin_check_columns(const pin *of, const table_metadata *table, error *err) {
    fingerprint mapping;
    TRY(mapping_of(table, &mapping, err));
    if (!text_equal(mapping.text, of->mapping.text) || !metadata_schema(table, of->schema_id))
        return FAIL(err, ERR_NOT_FOUND,
                    "the table no longer has the schema or the name mapping of this URL; call "
                    "iceberg_url again");
    return OK;
}
