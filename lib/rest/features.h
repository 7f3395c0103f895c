/* What some catalogs cannot do. A feature whose promise such a catalog cannot support is refused
 * by name, and `doctor` lists the same refusals.
 *
 * A catalog's traits come with its configuration, so ask only once it has answered a request. */
#ifndef ICEFENCE_REST_FEATURES_H
#define ICEFENCE_REST_FEATURES_H

#include "rest/catalog.h"

typedef enum {
    /* Nessie. A reply has one snapshot, without its parent's id. The older ones still exist, in the
     * catalog's own commits and branches, and so do their files. */
    TRAIT_HEAD_ONLY = 1,
    /* Glue and S3 Tables. A table is created in one request. */
    TRAIT_NO_STAGING = 2,
    /* S3 Tables. Clients add files, and only the service lists and deletes them. */
    TRAIT_OWNS_FILES = 4,
} catalog_trait;

bool catalog_has_trait(const catalog *from, catalog_trait trait);

typedef enum {
    FEATURE_OLD_SNAPSHOTS,
    FEATURE_REFS,
    FEATURE_FREE_FORM_IDS,
    FEATURE_CHANGES,
    FEATURE_EXPORT_JOBS,
    FEATURE_CONCURRENT_REWRITES,
    FEATURE_FORMAT_UPGRADE,
    FEATURE_DELETING_FILES,
    FEATURE_CREATE_FOR_REGISTER,
    FEATURE_COUNT
} catalog_feature;

/* ERR_UNSUPPORTED, with the reason and what to do instead, if the catalog cannot support it. */
status catalog_require(const catalog *from, catalog_feature feature, error *err);

/* Whether a load may ask for only the snapshots that refs name. It may until a reply has shown that
 * the catalog then leaves out the metadata location, as Polaris does before 1.7. */
bool catalog_serves_refs(const catalog *from);
void catalog_note_broken_refs(catalog *from);

#endif
