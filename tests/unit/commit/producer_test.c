#include "commit/producer.h"
#include "support.h"
#include "tables.h"

static storage store;
static table_reply reply;
static resolved_table table = {.reply = &reply, .ref_name = MAIN_BRANCH};
static table_metadata metadata;
static commit_base base;
static snapshot_change change;
static produced_snapshot made;

static void begin(int32_t format_version) {
    static client from;
    metadata = *metadata_with("'last-sequence-number':0");
    metadata.format_version = format_version;
    ASSERT_OK(location_parse_list(&test_scope, test_folder(), &store.allowed, &test_error));
    reply.table_folder = store.allowed.items[0];
    from.manifests = cache_new(&test_scope, MIB);
    base = (commit_base){.client = &from,
                         .table = &table,
                         .metadata = &metadata,
                         .folders.metadata = reply.table_folder,
                         .source.store = &store};
    change = change_make(&test_scope, &base);
}

static data_file rows(const char *path) {
    data_file file = data_file_make();
    file.path = path;
    file.format = "PARQUET";
    file.record_count = 10;
    file.size = 100;
    return file;
}

static data_file vector(const char *of, int64_t offset) {
    data_file file = rows("/t/vectors.puffin");
    file.content = CONTENT_POSITION_DELETES;
    file.referenced_data_file = of;
    file.content_offset = offset;
    file.content_size = 7;
    return file;
}

static void add_at(data_file file, int64_t sequence_number) {
    ASSERT_OK(change_add_file(&change, metadata.default_spec, &file, sequence_number, &test_error));
}

static void add(data_file file) {
    add_at(file, ABSENT);
}

static void take(data_file file) {
    ASSERT_OK(change_remove_file(&change, &file, &test_error));
}

/* Makes the change the new base, and starts another. */
static status commit(const char *operation) {
    static added_manifests added;
    static snapshot parent;
    new_files files = {0};
    TRY(produce_snapshot(&base, operation, &change, &added, &files, &made, &test_error));
    for (size_t i = 0; i < files.count; i++)
        TRY(storage_create(&store, &files.items[i].where, files.items[i].contents, &test_error));
    parent = made.snapshot;
    json *source = json_new(&test_scope, JSON_OBJECT);
    json_set(source, "summary", json_from_pairs(&test_scope, &made.summary));
    parent.source = source;
    base.parent = &parent;
    metadata.last_sequence_number++;
    if (metadata.format_version == 3)
        metadata.next_row_id = parent.first_row_id + parent.added_rows;
    change = change_make(&test_scope, &base);
    return manifest_list_load(&test_scope, &base.source, &parent, &base.manifests, &test_error);
}

/* Each entry of the head as STATUS NAME:SEQUENCE-NUMBER:FIRST-ROW-ID, with + for an added file, =
 * for an existing and - for a deleted one, and | after each manifest. */
static const char *entries(void) {
    buf text = buf_make(&test_scope, MIB);
    for (size_t i = 0; i < base.manifests.count; i++) {
        manifest loaded;
        ASSERT_OK(manifest_load(&test_scope, &base.source, &base.manifests.files[i], MANIFEST_WHOLE,
                                &loaded, &test_error));
        for (const manifest_entry *each = loaded.entries; each < loaded.entries + loaded.count;
             each++) {
            const char *of = each->file.referenced_data_file;
            buf_format(&text, "%c%s%s:%d:%d ", "=+-"[each->status], of ? "vector-" : "",
                       strrchr(of ? of : each->file.path, '/') + 1, (int)each->sequence_number,
                       (int)each->file.first_row_id);
            cr_assert_eq(each->snapshot_id == base.manifests.files[i].added_snapshot_id,
                         each->status != ENTRY_EXISTING);
        }
        buf_text(&text, "|");
    }
    return text.data;
}

static int64_t summary(const char *key) {
    return pairs_int(&made.summary, key, ABSENT);
}

Test(producer, kept_files_keep_their_row_ids_and_sequence_numbers) {
    begin(3);
    add(rows("/t/a")), add(rows("/t/b")), add(rows("/t/c"));
    ASSERT_OK(commit("append"));
    add(rows("/t/d"));
    ASSERT_OK(commit("append"));

    take(rows("file:///t/b"));
    add_at(rows("/t/e"), 1);
    ASSERT_OK(commit("replace"));
    cr_assert_str_eq(entries(), "+e:1:40 |=a:1:0 -b:1:10 =c:1:20 |+d:2:30 |");
    cr_assert_eq(base.manifests.files[0].min_sequence_number, 1);
    cr_assert(summary("deleted-data-files") == 1 && summary("removed-files-size") == 100 &&
              summary("total-records") == 40 && summary("changed-partition-count") == 1);

    take(rows("/t/a")), take(rows("/t/d"));
    ASSERT_OK(commit("delete"));
    cr_assert_str_eq(entries(), "-a:1:0 =c:1:20 -d:2:30 |+e:1:40 |");
    take(rows("/t/e"));
    ASSERT_OK(commit("delete"));
    cr_assert_str_eq(entries(), "-e:1:40 |-a:1:0 =c:1:20 -d:2:30 |");
    cr_assert_eq(summary("total-data-files"), 1);
}

Test(producer, the_files_of_an_upgraded_table_get_row_ids_without_overlap) {
    begin(2);
    add(rows("/t/a")), add(rows("/t/b")), add(rows("/t/c"));
    ASSERT_OK(commit("append"));
    metadata.format_version = 3;
    take(rows("/t/a")), add(rows("/t/d"));
    ASSERT_OK(commit("overwrite"));
    cr_assert_str_eq(entries(), "+d:2:0 |-a:1:-1 =b:1:10 =c:1:20 |");
    cr_assert_eq(metadata.next_row_id, 30);
}

Test(producer, deletion_vectors_of_one_file_go_one_by_one_or_with_their_rows) {
    begin(3);
    add(rows("/t/a")), add(rows("/t/b")), add(rows("/t/c"));
    add(vector("/t/a", 4)), add(vector("/t/b", 11)), add(vector("/t/c", 18));
    ASSERT_OK(commit("overwrite"));
    cr_assert(summary("added-dvs") == 3 && summary("total-files-size") == 321);

    take(vector("/t/a", 4)), take(rows("/t/b"));
    ASSERT_OK(commit("overwrite"));
    cr_assert_str_eq(entries(),
                     "=a:1:0 -b:1:10 =c:1:20 |-vector-a:1:-1 -vector-b:1:-1 =vector-c:1:-1 |");
    cr_assert(summary("removed-dvs") == 2 && summary("total-delete-files") == 1 &&
              summary("total-position-deletes") == 10);
}

Test(producer, a_file_that_is_not_live_cannot_be_removed) {
    begin(3);
    add(rows("/t/a")), add(rows("/t/b"));
    ASSERT_OK(commit("append"));
    take(rows("/t/a"));
    ASSERT_OK(commit("delete"));
    take(rows("/t/a"));
    ASSERT_FAILS(commit("delete"), ERR_FENCED, "/t/a cannot be removed");
}

Test(producer, a_merge_does_not_bring_a_removed_file_back) {
    begin(3);
    for (int i = 0; i < 3; i++) {
        add(rows(text_format(&test_scope, "/t/%d", i)));
        ASSERT_OK(commit("append"));
    }
    pairs_set(&test_scope, &metadata.properties, "commit.manifest.min-count-to-merge", "2");
    take(rows("/t/1"));
    ASSERT_OK(commit("delete"));
    cr_assert_str_eq(entries(), "-1:2:10 |=2:3:20 =0:1:0 |");
}
