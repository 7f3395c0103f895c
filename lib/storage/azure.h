/* Azure Storage, through its Blob API, which also serves Data Lake accounts. */
#ifndef ICEFENCE_STORAGE_AZURE_H
#define ICEFENCE_STORAGE_AZURE_H

#include "storage/object.h"

/* What some properties say of the storage account that a location names. What is missing is NULL.
 */
typedef struct {
    const char *container;
    const char *name;
    const char *host;     /* of its Blob API, if that is in a domain that we trust */
    const char *endpoint; /* the URL of its Blob API, if the properties give another */
    const char *key;
    const char *sas;
    const char *sas_expiry;
    const char *token;
} azure_account;

status azure_account_of(arena *scope, const pairs *properties, const location *object,
                        azure_account *out, error *err);

/* The same for the keys that `service` has from the config or the environment. */
status azure_own_account(arena *scope, const storage *store, const object_store *service,
                         const location *object, azure_account *out, error *err);

/* These only find that there are keys: which of them count depends on each request's account. */
extern const credential_provider azure_keys_provider, azure_environment_provider;

extern const object_protocol azure_protocol;

#endif
