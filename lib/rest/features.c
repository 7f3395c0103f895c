/* Recognises a catalog by its configuration, and holds the one table of what each trait rules out.
 * A trait is never forgotten, so a changed reply cannot turn a refusal into a deletion. */
#include "rest/features.h"

#include "base/trace.h"
#include "rest/internal.h"

static const struct {
    catalog_feature feature;
    catalog_trait trait;
    const char *name;
    const char *remedy;
} refusals[] = {
    {FEATURE_OLD_SNAPSHOTS, TRAIT_HEAD_ONLY, "reading a snapshot that is no longer the head",
     "read the head again, or name a Nessie tag or commit in uri"},
    {FEATURE_REFS, TRAIT_HEAD_ONLY, "branches, tags, publish and rollback",
     "use Nessie's own branches, each in a [catalog.NAME] section"},
    {FEATURE_FREE_FORM_IDS, TRAIT_HEAD_ONLY, "free-form batch ids",
     "number the batches, as in writer=NAME,batch=NUMBER"},
    {FEATURE_CHANGES, TRAIT_HEAD_ONLY, "incremental reads, append jobs and mirror jobs",
     "read the whole table, as attach and refresh jobs do"},
    {FEATURE_EXPORT_JOBS, TRAIT_HEAD_ONLY, "export jobs",
     "run 'icefence export' with numbered batches"},
    {FEATURE_CONCURRENT_REWRITES, TRAIT_HEAD_ONLY,
     "compact, delete and --replace-partitions while others commit",
     "pause the table's writers, and run it again"},
    {FEATURE_FORMAT_UPGRADE, TRAIT_HEAD_ONLY, "a change of format version",
     "copy the rows to a new table"},
    {FEATURE_DELETING_FILES, TRAIT_HEAD_ONLY, "expire, gc and deleting handed-over files",
     "use Nessie's own GC tool, and set expire and gc to false in a maintain job"},
    {FEATURE_DELETING_FILES, TRAIT_OWNS_FILES, "expire, gc and deleting handed-over files",
     "leave that to the service, and set expire and gc to false in a maintain job"},
    {FEATURE_CREATE_FOR_REGISTER, TRAIT_OWNS_FILES, "register --create",
     "upload the files with 'icefence ingest --create'"},
};

void note_traits(catalog *from, const pairs *merged) {
    const char *service = from->signs ? pairs_get(merged, "rest.signing-name") : NULL;
    /* Glue also serves table buckets, as ACCOUNT:s3tablescatalog/BUCKET. */
    bool is_glue = text_equal(service, "glue");
    bool has_table_buckets =
        text_equal(service, "s3tables") ||
        (is_glue && strstr(pairs_text(from->settings, "warehouse", ""), "s3tablescatalog/"));
    if (pairs_bool(merged, "nessie.is-nessie-catalog", false))
        from->traits |= TRAIT_HEAD_ONLY;
    if (is_glue || has_table_buckets)
        from->traits |= TRAIT_NO_STAGING;
    if (has_table_buckets)
        from->traits |= TRAIT_OWNS_FILES;
}

bool catalog_has_trait(const catalog *from, catalog_trait trait) {
    return (from->traits & trait) != 0;
}

status catalog_require(const catalog *from, catalog_feature feature, error *err) {
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (refusals[i].feature != feature || !catalog_has_trait(from, refusals[i].trait))
            continue;
        error_set(err, ERR_UNSUPPORTED, "catalog '%s' %s, which rules out %s", from->name,
                  refusals[i].trait == TRAIT_HEAD_ONLY ? "serves only the head snapshot"
                                                       : "manages its tables' storage itself",
                  refusals[i].name);
        error_advise(err, "%s", refusals[i].remedy);
        return ERR_UNSUPPORTED;
    }
    return OK;
}

bool catalog_serves_refs(const catalog *from) {
    return !from->has_broken_refs;
}

void catalog_note_broken_refs(catalog *from) {
    TRACE("catalog", "snapshots=refs gave no metadata-location; asking for all from now on");
    from->has_broken_refs = true;
}
