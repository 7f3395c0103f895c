/* Commits files to a table, and prints its head afterwards.
 *
 *     cc commit.c $(pkg-config --cflags --libs icefence) -o commit
 *     ./commit shop.orders b42 's3://lake/in/b42/part-0.parquet'
 */
#include <icefence.h>

#include <inttypes.h>
#include <stdio.h>

int main(int count, char **words) {
    if (count < 4) {
        fputs("usage: commit TABLE BATCH-ID FILE...\n", stderr);
        return 2;
    }
    const char *table = words[1], *batch_id = words[2];
    const char *const *files = (const char *const *)words + 3;
    icefence *handle = NULL;
    icefence_commit_info *commit = NULL;
    icefence_head_info *head = NULL;
    icefence_error failure;

    icefence_status status = icefence_open(NULL, &handle, &failure);
    if (status == ICEFENCE_OK)
        status = icefence_commit(handle, table, files, (size_t)count - 3, batch_id, 0, &commit,
                                 &failure);
    if (status == ICEFENCE_OK)
        status = icefence_head(handle, table, &head, &failure);
    if (status == ICEFENCE_OK)
        printf("added %" PRId64 " rows; snapshot %" PRId64 " has %" PRId64 "\n",
               commit->added_records, head->snapshot_id, head->total_records);
    else
        fprintf(stderr, "%s\n", failure.message);

    icefence_free(head);
    icefence_free(commit);
    icefence_close(handle);
    return status == ICEFENCE_OK ? 0 : status == ICEFENCE_UNKNOWN ? 3 : 1;
}
