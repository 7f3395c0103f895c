/* A user's program, which calls every function of release 0.1 and prints every field.
 * Its arguments are the config file and a Parquet file. */
#include <icefence.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static icefence_error failure;

static void must(icefence_status status) {
    if (status == ICEFENCE_OK)
        return;
    fprintf(stderr, "icefence %s: %s\n", icefence_version(), failure.message);
    exit(1);
}

static void read_table(icefence *handle) {
    icefence_head_info *head = NULL;
    must(icefence_head(handle, "shop.orders", &head, &failure));
    printf("head %s %s %s %s\n", head->metadata_location, head->table_uuid, head->ref,
           head->verified);
    printf("v%" PRId32 " %d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n",
           head->format_version, head->has_snapshot, head->snapshot_id, head->sequence_number,
           head->committed_at_ms, head->total_records);
    icefence_free(head);

    char *select = NULL;
    must(icefence_attach(handle, "shop.orders", &select, &failure));
    printf("attach %d\n", strstr(select, "SELECT") != NULL);
    icefence_free(select);
}

static void commit_file(icefence *handle, const char *file) {
    icefence_commit_info *info = NULL;
    must(icefence_commit(handle, "shop.orders", &file, 1, "c", ICEFENCE_UPLOAD, &info, &failure));
    printf("commit %d %" PRId64 " %" PRId64 " %" PRId64 "\n", (int)info->outcome, info->snapshot_id,
           info->added_files, info->added_records);
    icefence_free(info);
}

int main(int count, char **words) {
    if (count != 3)
        return 2;
    icefence *handle = NULL;
    must(icefence_open(words[1], &handle, &failure));
    read_table(handle);
    commit_file(handle, words[2]);
    commit_file(handle, words[2]);
    must(icefence_recover(handle, "shop.in_flight", &failure));

    icefence_head_info *head = NULL;
    icefence_status status = icefence_head(handle, "shop.gone", &head, &failure);
    printf("missing %d %d %d\n", (int)status, (int)failure.status,
           strstr(failure.message, "shop.gone") != NULL);
    icefence_close(handle);
    return 0;
}
