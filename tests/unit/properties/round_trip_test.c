/* Seeded random text, through each way of writing it and back. */
#include "base/url.h"
#include "rest/table_ref.h"
#include "storage/location.h"
#include "support.h"

#include <stdlib.h>

enum {
    ROUNDS = 5000
};

static unsigned seed = 1;

static const char *random_text(arena *scope) {
    static const char *const pieces[] = {
        "a", "Z", "0",   "-", ".", "..", ":", "@", "`", "\\", "'", "\"", " ", "\t", "\n", "\r",
        "/", "%", "%41", "+", "&", "=",  "?", "#", "*", ",",  "<", ">",  "é", "漢", "😀",  "]]>"};
    buf text = buf_make(scope, KIB);
    for (int left = 1 + rand_r(&seed) % 8; left > 0; left--)
        buf_text(&text, pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
    return text.data;
}

Test(round_trip, table_references) {
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(scope);
        table_ref ref = {.snapshot_id = -1}, again;
        ref.catalog = round % 2 ? random_text(&scope) : NULL;
        ref.ref = round % 3 ? random_text(&scope) : NULL;
        ref.id.name = random_text(&scope);
        for (int level = 0; level <= round % 3; level++)
            text_list_add(&scope, &ref.id.levels, random_text(&scope));
        const char *text = table_ref_text(&scope, &ref);
        ASSERT_OK(table_ref_parse(&scope, slice_of(text), &again, &test_error));
        cr_assert(text_equal(ref.catalog, again.catalog) && text_equal(ref.ref, again.ref) &&
                      text_equal(ref.id.name, again.id.name) &&
                      ref.id.levels.count == again.id.levels.count,
                  "%s", text);
        for (size_t i = 0; i < ref.id.levels.count; i++)
            cr_assert_str_eq(ref.id.levels.items[i], again.id.levels.items[i]);
    }
}

/* libcurl is the judge of where a URL's parts begin and end. */
Test(round_trip, urls) {
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(scope);
        const char *segment = random_text(&scope), *value = random_text(&scope);
        buf url = buf_make(&scope, KIB), path = url, query = url;
        buf_text(&url, "http://h/x");
        url_encode(&url, slice_of(segment));
        buf_char(&url, '?');
        url_add_parameter(&url, "k", value);
        url_parts parts;
        ASSERT_OK(url_parse(&scope, url.data, &parts, &test_error));
        cr_assert(!strchr(parts.path + 1, '/') && !strpbrk(parts.query + 2, "&="), "%s", url.data);
        cr_assert(url_decode(&path, slice_of(parts.path + 2), true));
        cr_assert(url_decode(&query, slice_of(parts.query + 2), true));
        cr_assert_str_eq(path.data, segment);
        cr_assert_str_eq(query.data, value);
    }
}

Test(round_trip, json_strings_and_keys) {
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(scope);
        json *object = json_new(&scope, JSON_OBJECT), *again = NULL;
        const char *key = random_text(&scope);
        json_set(object, key, json_new_text(&scope, random_text(&scope)));
        buf text = buf_make(&scope, KIB);
        json_write(&text, object);
        ASSERT_OK(json_parse(&scope, buf_contents(&text), &again, &test_error));
        cr_assert(json_equal(object, again), "%s", text.data);
    }
}

Test(round_trip, a_normal_location_stays_normal_and_inside_its_folder) {
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(scope);
        location folder, file, again;
        ASSERT_OK(
            location_parse(&scope, round % 2 ? "s3a://b/t" : "file:/t", &folder, &test_error));
        if (location_join(&scope, &folder, random_text(&scope), &file, &test_error) != OK)
            continue;
        ASSERT_OK(location_parse(&scope, file.uri, &again, &test_error));
        cr_assert_str_eq(again.uri, file.uri);
        cr_assert(location_below(&folder, &file) && !strstr(file.uri, "/../") &&
                      !text_ends_with(file.uri, "/.."),
                  "%s", file.uri);
    }
}
