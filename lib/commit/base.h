/* The base of a commit is the state of the table that one attempt builds on: its metadata, the
 * parent snapshot and that snapshot's manifests. After a conflict a new base is loaded. This file
 * also names and encodes the manifests that the attempt adds. */
#ifndef ICEFENCE_COMMIT_BASE_H
#define ICEFENCE_COMMIT_BASE_H

#include "commit/path_index.h"
#include "commit/staging.h"

/* It points into itself, so it cannot be copied. */
typedef struct {
    client *client;
    const resolved_table *table;
    const table_metadata *metadata;
    const snapshot *parent;  /* the branch's head, or main's for a new branch; or NULL */
    manifest_list manifests; /* the parent's */
    table_folders folders;
    manifest_source source;
    path_index index;
    bool keeps_index; /* the manifests that we write are noted there */
} commit_base;

/* Refuses a table or ref that cannot be written. `table` is borrowed. */
status base_load(arena *scope, client *from, const resolved_table *table, commit_base *out,
                 error *err);

/* Keeps the list that we are writing, so that the next base_load need not fetch it. */
void base_remember_list(const commit_base *base, const char *path, slice contents);

/* A file's path in the spelling of the table's own location (s3a://, file:/ and so on), since some
 * readers match the two as text. NULL when memory runs out. */
const char *base_spell(arena *scope, const commit_base *base, const location *file);

typedef struct {
    location where;
    slice contents;
    const stored_file *copy_of; /* a local file to upload in place of `contents`, or NULL */
} new_file;

typedef VECTOR(new_file) new_files;

typedef VECTOR(manifest_file) manifest_rows;

/* Encodes a manifest under a new name, and adds it to `files` and its row to `rows`. There is at
 * least one entry, and they are all data files or all delete files. */
status base_new_manifest(arena *scope, const commit_base *base, const schema *columns,
                         const partition_spec *spec, const manifest_entry *entries, size_t count,
                         new_files *files, manifest_rows *rows, error *err);

#endif
