/* Limits on commits and on the listings that upkeep needs. */
#include "base/os.h"
#include "commit/journal.h"
#include "ingest/pattern.h"
#include "peers.h"

#include <errno.h>

static os_interface rigged;

static status batch_files(size_t count) {
    location file;
    location_list files = {0};
    ASSERT_OK(location_parse(&test_scope, "s3://b/f", &file, &test_error));
    while (files.count < count)
        TRY(pattern_expand(&test_scope, &(storage){0}, &file, &files, &test_error));
    return OK;
}

Test(quick, batch_files) {
    ASSERT_LIMIT(batch_files, BATCH_MOST_FILES, ERR_LIMIT, "at most 100000 files");
}

static size_t held_slots;

static int lock_unless_held(int file, bool exclusive) {
    return held_slots-- > 0 ? -EWOULDBLOCK : os_native.try_lock(file, exclusive);
}

static int sync_nothing(int file) {
    (void)file;
    return 0;
}

/* Takes a slot while `count - 1` running writers hold theirs. */
static status running_writers(size_t count) {
    held_slots = count - 1;
    return journal_acquire(&test_scope, test_folder(), &(journal_slot){0}, &test_error);
}

Test(quick, journal_slots) {
    rigged = os_native;
    rigged.try_lock = lock_unless_held;
    rigged.sync = sync_nothing;
    os = &rigged;
    ASSERT_LIMIT(running_writers, JOURNAL_MOST_SLOTS, ERR_LIMIT, "icefence recover");
}

static size_t pages_left;

static const char *next_page(const http_request *request, int *code) {
    *code = 200;
    return strstr(request->url, "/tables") && --pages_left > 0
               ? TEXT("{\"identifiers\":[],\"next-page-token\":\"%zu\"}", pages_left)
               : NULL;
}

static status listing_pages(size_t count) {
    catalog *from = NULL;
    table_id shop = {.levels = orders_ref().id.levels};
    pages_left = count;
    ASSERT_OK(client_catalog(peers_start((peer_script){.answer = next_page}, ""), NULL, &from,
                             &test_error));
    return catalog_list_tables(&test_scope, from, &shop, deadline_in(300000), &(table_id_list){0},
                               &test_error);
}

Test(quick, listing_pages) {
    ASSERT_LIMIT(listing_pages, 100000, ERR_MALFORMED, "does not end");
}
