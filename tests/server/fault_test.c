/* Each allocation and each file operation of a request fails in turn. */
#include "rig.h"

#include <errno.h>

TestSuite(fault, .init = rig_start, .fini = rig_stop);

static int countdown = -1; /* the operation that takes it below 0 fails */
static int syncs;

static bool passes(void) {
    return countdown-- != 0;
}

static int failing_open(const char *path, open_mode mode) {
    return passes() ? os_native.open(path, mode) : -EACCES;
}

static int64_t failing_write(int file, const void *data, size_t size, int64_t offset) {
    return passes() ? os_native.write(file, data, size, offset) : -ENOSPC;
}

static int counting_sync(int file) {
    (void)file;
    syncs++;
    return passes() ? 0 : -EIO;
}

/* Every failure is a 5xx that changes nothing, and every success is there. Returns the failures. */
static int append_under_faults(void) {
    int64_t head = 0;
    for (int failing = 0, failures = 0;; failing++) {
        /* Taking turns makes `first` read the file as well. */
        head += failing % 2 && append(second, head + 1, head) == 200;
        const char *body = append_body(head + 1, head);
        const char *key = text_format(&test_scope, "key-%d", failing);
        countdown = failing / 2;
        answer reply = ask(first, "POST", TABLE_PATH, body, key);
        bool was_injected = countdown < 0;
        countdown = -1;

        cr_assert(reply.code == 200 || reply.code >= 500, "%s", reply.text);
        head += reply.code == 200;
        failures += reply.code != 200;
        cr_assert_eq(head_on(second), head);
        cr_assert_eq(file_count(), (size_t)head + 1);
        if (!was_injected)
            return failures;
    }
}

Test(fault, of_file_operations) {
    rigged_os.open = failing_open;
    rigged_os.write = failing_write;
    rigged_os.sync = counting_sync;
    cr_assert_geq(append_under_faults(), 10);
}

/* Until it succeeds. Under a sanitizer, every allocation in an arena is one of these. */
static void survive_allocations(const char *method, const char *path, const char *body) {
    for (int failing = 0;; failing++) {
        countdown = failing;
        answer reply =
            ask(first, method, path, body, text_format(&test_scope, "%s%s", method, path));
        countdown = -1;
        if (reply.code < 300) {
            cr_assert_gt(failing, 0);
            return;
        }
        cr_assert_geq(reply.code, 500, "%s %s: %s", method, path, reply.text);
    }
}

Test(fault, of_allocations) {
    const char *view = "{'name':'v','schema':{'type':'struct','fields':[]},'view-version':{"
                       "'timestamp-ms':1,'summary':{},'default-namespace':[],'representations':"
                       "[{'type':'sql','sql':'SELECT 1','dialect':'x'}]}}";
    const char *table =
        "{'name':'u','schema':{'fields':[{'id':5,'name':'a','required':true,'type':'int'}]},"
        "'partition-spec':{'fields':[{'source-id':5,'name':'a','transform':'identity'}]}}";
    cr_assert_eq(append(second, 1, 0), 200);
    may_allocate = passes;
    survive_allocations("GET", TABLE_PATH, NULL);
    survive_allocations("POST", TABLE_PATH, append_body(2, 1));
    cr_assert_eq(head_on(second), 2);
    survive_allocations("POST", "/v1/namespaces", "{'namespace':['a','b'],'properties':{'a':''}}");
    survive_allocations("POST", "/v1/namespaces/n/properties", "{'updates':{'b':''}}");
    survive_allocations("POST", "/v1/namespaces/n/tables", table);
    survive_allocations("POST", "/v1/namespaces/n/views", view);
    survive_allocations("GET", "/v1/namespaces/n/tables", NULL);
    survive_allocations("DELETE", TABLE_PATH, NULL);
    ASSERT_OK(server_sweep(first, true, &test_error));
    cr_assert_eq(file_count(), 5);
}

static status expect_synced(status (*apply)(void)) {
    cr_assert_eq(syncs, 2, "the file and its folder must be synced before the swap");
    return apply();
}

Test(fault, the_file_is_durable_before_the_pointer_moves) {
    rigged_os.sync = counting_sync;
    on_next_swap = expect_synced;
    cr_assert_eq(append(first, 1, 0), 200);
    cr_assert_null(on_next_swap);
}
