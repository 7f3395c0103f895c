/* Examines one table: whether it resolves, whether ClickHouse can read it faithfully, and which
 * metadata file a reader would take that lists its folder instead of asking the catalog. */
#include "cli/doctor/doctor.h"

#include "commit/creation.h"
#include "plan/examine.h"
#include "plan/scan.h"
#include "rest/features.h"
#include "storage/driver.h"

#include <inttypes.h>
#include <stdlib.h>

static void examine_credentials(diagnosis *out, const resolved_table *table) {
    SCRATCH(scope);
    const location *file = &table->metadata_file;
    if (!storage_drivers[file->store]->has_buckets)
        return;
    /* An earlier process may have verified this state, and then nothing has been sent yet. */
    error err;
    stored_file info;
    status result = storage_stat(&table->store, file, &info, &err);
    if (!passed(out, FINDING_FAILURE, "credentials", result == ERR_NOT_FOUND ? OK : result, &err,
                "check the storage keys"))
        return;
    const credentials *used =
        credentials_cached(&scope, &storage_service_for(&table->store, file)->credentials);
    if (used && used->origin)
        report_ok(out, "credentials", "those for the files of %s come from %s", table->name,
                  used->origin);
    else
        report_ok(out, "credentials", "the files of %s are read without any", table->name);
}

const resolved_table *examine_storage(diagnosis *out, client *from, const table_ref *ref) {
    error err;
    resolved_table *table = NEW(out->scope, resolved_table);
    out->out_of_memory |= !table;
    if (!table)
        return NULL;
    status result = resolve_table(out->scope, from, ref, &(resolve_options){0}, table, &err);
    if (!passed(out, FINDING_FAILURE, "table", result, &err,
                result == ERR_NOT_FOUND
                    ? "check the name, whose letter case matters"
                    : "check s3.endpoint, the storage keys and allowed-locations"))
        return NULL;
    if (table->verified == VERIFIED_CATALOG)
        report(out, FINDING_WARNING, "storage",
               "give this host storage keys, and set verify = storage",
               "not checked for %s, since verify = catalog", table->name);
    else
        report_ok(out, "storage", "the head of %s is in storage: %s", table->name,
                  table->metadata_file.uri);
    if (table->verified != VERIFIED_CATALOG)
        examine_credentials(out, table);
    return table;
}

/* The N of vN.metadata.json or N-uuid.metadata.json; ABSENT for any other file. */
static int64_t version_in(const char *uri) {
    const char *slash = strrchr(uri, '/'), *name = slash ? slash + 1 : uri;
    name += *name == 'v';
    slice digits = {name, strspn(name, "0123456789")};
    int64_t version = ABSENT;
    bool numbered = text_ends_with(name, ".metadata.json") && strchr(".-", name[digits.size]);
    return numbered && slice_to_int64(digits, &version) ? version : ABSENT;
}

/* The files that a reader of the folder chooses from: those with the highest number. */
typedef struct {
    arena *scope;
    int64_t version;
    text_list files;
} highest_files;

static status note_file(void *context, const stored_file *file, error *err) {
    highest_files *highest = context;
    int64_t version = version_in(file->where.uri);
    if (version == ABSENT || version < highest->version)
        return OK;
    if (version > highest->version)
        highest->files.count = 0;
    highest->version = version;
    const char *uri = text_copy(highest->scope, file->where.uri);
    TRY_ALLOC(uri && text_list_add(highest->scope, &highest->files, uri), err);
    return OK;
}

/* The head, or a file that it has replaced since the listing. */
static bool was_head(const resolved_table *table, const char *uri) {
    SCRATCH(scope);
    const text_list *log = &table->metadata->previous_files;
    bool overtaken = version_in(table->metadata_file.uri) > version_in(uri);
    for (size_t i = 0; overtaken && i < log->count; i++) {
        location earlier;
        error ignored;
        if (location_parse(&scope, log->items[i], &earlier, &ignored) == OK &&
            text_equal(earlier.uri, uri))
            return true;
    }
    return text_equal(table->metadata_file.uri, uri);
}

static status find_stray(arena *scope, client *from, const resolved_table *table,
                         const char **stray, error *err) {
    enum {
        LISTING_TIMEOUT_MS = 5 * 60 * 1000
    };
    storage store = table->store;
    store.due = deadline_in(LISTING_TIMEOUT_MS);
    location folder;
    highest_files highest = {.scope = scope, .version = ABSENT};
    TRY(location_join(scope, &table->reply->table_folder, "metadata", &folder, err));
    TRY(storage_list(&store, &folder, note_file, &highest, err));
    if (highest.files.count == 0)
        return FAIL(err, ERR_NOT_FOUND, "%s has no numbered metadata file; %s", folder.uri,
                    "read the table through icefence or a catalog");
    resolved_table now; /* a busy table has moved on meanwhile */
    TRY(resolve_table(scope, from, &table->ref, &(resolve_options){0}, &now, err));
    for (size_t i = 0; i < highest.files.count; i++)
        if (!was_head(&now, highest.files.items[i]))
            *stray = highest.files.items[i];
    return OK;
}

static void examine_path_readers(diagnosis *out, client *from, const resolved_table *table) {
    SCRATCH(scope);
    error err;
    const char *stray = NULL;
    if (!passed(out, FINDING_WARNING, "path", find_stray(&scope, from, table, &stray, &err), &err,
                "this check needs keys that may list the table's folder"))
        return;
    if (stray)
        report(out, FINDING_WARNING, "path",
               "read it through icefence or a catalog, never by its path; icefence gc collects "
               "files that were never committed",
               "a path-based reader of %s can take %s, which is not the catalog's head",
               table->name, stray);
    else
        report_ok(out, "path", "a path-based reader of %s sees the catalog's head today",
                  table->name);
}

/* No file is left behind until the metadata log is full, so only then is it a warning. */
static void examine_old_metadata(diagnosis *out, const resolved_table *table) {
    enum {
        DEFAULT_LOG_LENGTH = 100
    };
    static const char remedy[] = "set its property " DELETE_OLD_METADATA_PROPERTY " to true";
    const pairs *properties = &table->metadata->properties;
    if (pairs_bool(properties, DELETE_OLD_METADATA_PROPERTY, false))
        return;
    if ((int64_t)table->metadata->previous_files.count >=
        pairs_int(properties, "write.metadata.previous-versions-max", DEFAULT_LOG_LENGTH))
        report(out, FINDING_WARNING, "metadata", remedy,
               "each commit to %s leaves an old metadata file behind", table->name);
    else
        report_ok(out, "metadata", "%s keeps every metadata file; before it gets busy, %s",
                  table->name, remedy);
}

static status check_readable(client *from, const resolved_table *table, bool *allowed, error *err) {
    SCRATCH(scope);
    const char *sql = NULL;
    const char *patterns = pairs_get(catalog_settings(table->catalog), "sql.tables");
    TRY(table_id_matches(patterns ? patterns : "", &table->ref.id, allowed, err));
    bool follower_only = !patterns && has_jobs(from);
    if (!*allowed && !follower_only)
        return FAIL(err, ERR_DENIED, "%s: SQL may not name it; add it to sql.tables", table->name);
    return attach_select(&scope, from, table, &sql, err);
}

/* Says which items of docs/faithful-reads.md apply to a table that can be read. */
static void examine_rows(diagnosis *out, client *from, const resolved_table *table) {
    SCRATCH(scope);
    error err;
    const reader_findings *findings = NULL;
    if (table->snapshot && configured_plan(from, table->catalog) != PLAN_GATEWAY &&
        examine_snapshot(&scope, from, table, &findings, &err) == OK)
        for (reader_fault fault = 0; fault < FAULT_COUNT; fault++)
            if (findings->subjects[fault]) {
                fault_refuse(fault, findings->subjects[fault], &err);
                error_prefix(&err, "%s is read as a file list, while that fits in a query",
                             table->name);
                passed(out, FINDING_WARNING, "rows", err.code, &err, "");
            }
    for (type_gap gap = 0; gap < GAP_COUNT; gap++) {
        const schema_field *field = gap_find(gap, &table->schema->columns);
        if (field)
            report(out, FINDING_WARNING, "rows", "use another engine where that matters",
                   "%s: [%s] in column '%s', %s", table->name, gap_name(gap), field->name,
                   gap_effect(gap));
    }
}

const resolved_table *examine_table(diagnosis *out, client *from, const char *reference) {
    error err;
    table_ref ref;
    if (!passed(out, FINDING_FAILURE, "table",
                table_ref_parse(out->scope, slice_of(reference), &ref, &err), &err,
                "write it as [catalog:]namespace.table"))
        return NULL;
    const resolved_table *table = examine_storage(out, from, &ref);
    if (!table)
        return NULL;
    if (table->verified != VERIFIED_CATALOG && !catalog_has_trait(table->catalog, TRAIT_OWNS_FILES))
        examine_path_readers(out, from, table);
    if (catalog_require(table->catalog, FEATURE_DELETING_FILES, &err) == OK)
        examine_old_metadata(out, table);
    bool allowed = false;
    if (!passed(out, FINDING_WARNING, "table", check_readable(from, table, &allowed, &err), &err,
                "read it with another engine"))
        return NULL;
    examine_rows(out, from, table);
    return allowed ? table : NULL;
}
