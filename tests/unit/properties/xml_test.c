/* Seeded hostile text, through the XML that setup writes and back through expat. */
#include "base/xml.h"
#include "cli/setup/xml_files.h"
#include "support.h"

#include <stdlib.h>

enum {
    ROUNDS = 2000
};

static unsigned seed = 1;

static const char *pick(const char *const *pieces, size_t count) {
    return pieces[(size_t)rand_r(&seed) % count];
}

/* With one piece that XML cannot hold, unless `writable`. */
static const char *random_text(arena *scope, bool writable) {
    static const char *const good[] = {"a",
                                       "'",
                                       "\"",
                                       " ",
                                       "\t",
                                       "\n",
                                       "\r",
                                       "\r\n",
                                       "<",
                                       ">",
                                       "&",
                                       "&amp;",
                                       "&#60;",
                                       "/>",
                                       "]]>",
                                       "<!--",
                                       "--",
                                       "<?",
                                       "%s",
                                       "\x7f",
                                       "\xc2\x85",
                                       "é",
                                       "漢",
                                       "😀",
                                       "\xef\xbf\xbd",
                                       "</command>",
                                       "<secret_access_key ",
                                       "lake>"};
    static const char *const bad[] = {"\x01",
                                      "\x0b",
                                      "\x1b",
                                      "\xff",
                                      "\xe9",
                                      "\xc0\xaf",
                                      "\xf0\x9f",
                                      "\xed\xa0\x80",
                                      "\xef\xbf\xbe",
                                      "\xef\xbf\xbf",
                                      "\xf4\x90\x80\x80"};
    buf text = buf_make(scope, KIB);
    int count = 1 + rand_r(&seed) % 8, bad_at = writable ? -1 : rand_r(&seed) % count;
    for (int i = 0; i < count; i++)
        buf_text(&text, i == bad_at ? pick(bad, COUNT_OF(bad)) : pick(good, COUNT_OF(good)));
    return text.data;
}

typedef struct {
    const char *element;
    const char *text;
    bool is_ending; /* `text` need only end the element's */
    size_t seen;
} expectation;

static status compare(void *context, const char *path, const char *text, error *err) {
    expectation *wanted = context;
    if (!text_ends_with(path, wanted->element))
        return OK;
    wanted->seen++;
    return (wanted->is_ending ? text_ends_with : text_equal)(text, wanted->text)
               ? OK
               : FAIL(err, ERR_MALFORMED, "'%s' came back as '%s'", wanted->text, text);
}

static void assert_holds(const char *xml, expectation wanted) {
    ASSERT_OK(xml_walk(slice_of(xml), compare, &wanted, &test_error));
    cr_assert_gt(wanted.seen, 0);
}

Test(round_trip, keys_in_xml) {
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(scope);
        const char *key = random_text(&scope, true), *secret = random_text(&scope, true),
                   *xml = NULL;
        ASSERT_OK(xml_file_collection(&scope, "c", key, secret, &xml, &test_error));
        assert_holds(xml, (expectation){.element = "/c/access_key_id", .text = key});
        assert_holds(xml, (expectation){.element = "/c/secret_access_key", .text = secret});

        secret = text_format(&scope, "hunter2%s", random_text(&scope, false));
        ASSERT_FAILS(xml_file_collection(&scope, "c", key, secret, &xml, &test_error), ERR_INVALID,
                     "secret_access_key cannot be written to ClickHouse's XML");
        cr_assert_null(strstr(test_error.message, "hunter2"));
    }
}

Test(round_trip, the_config_path_in_xml) {
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(scope);
        bool writable = round % 4 != 0;
        const char *name = round % 3 ? "icefence_function.xml" : "icefence_write_function.xml";
        const char *path = random_text(&scope, writable), *xml = NULL;
        bool has_space = strpbrk(path, " \t\r\n");
        if (has_space || !writable) {
            ASSERT_FAILS(xml_file_functions(&scope, name, path, &xml, &test_error), ERR_INVALID,
                         has_space ? "at spaces" : "path cannot be written to ClickHouse's XML");
            continue;
        }
        ASSERT_OK(xml_file_functions(&scope, name, path, &xml, &test_error));
        assert_holds(xml, (expectation){.element = "/command",
                                        .is_ending = true,
                                        .text = text_format(&scope, " --config %s", path)});
    }
}
