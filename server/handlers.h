/* The handlers of the routes. Those for objects serve tables and views alike. */
#ifndef ICEFENCE_SERVER_HANDLERS_H
#define ICEFENCE_SERVER_HANDLERS_H

#include "server/call.h"
#include "server/edit/document.h"

/* namespaces.c */
handler handle_list_namespaces, handle_create_namespace, handle_load_namespace;
handler handle_namespace_exists, handle_drop_namespace, handle_namespace_properties;

/* A 404 unless it exists. `properties` may be NULL. */
status namespace_require(call *c, const namespace_name *space, json **properties, error *err);

/* objects.c */
handler handle_list, handle_load, handle_exists, handle_drop, handle_rename, handle_register;
handler handle_report;

/* commits.c */
handler handle_create, handle_commit, handle_transaction;

/* A 403 if `draft` names a folder that is not allowed, and that `base` (which may be NULL) did not:
 * engines write there with their own credentials. */
status confine_folders(call *c, const document *draft, const document *base, error *err);

#endif
