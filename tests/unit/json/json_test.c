#include "support.h"
#include "json/writer.h"

static status parse(const char *text) {
    json *root = NULL;
    return json_parse(&test_scope, slice_of(text), &root, &test_error);
}

Test(json, integers_keep_all_their_bits) {
    const json *root = test_json("{'a':9007199254740993,'b':9223372036854775807,"
                                 "'c':9223372036854775808,'d':-9223372036854775808}");
    cr_assert_eq(json_get(root, "a")->integer, 9007199254740993);
    cr_assert_eq(json_get(root, "b")->integer, INT64_MAX);
    cr_assert_eq(json_get(root, "d")->integer, INT64_MIN);
    int64_t number = 0;
    ASSERT_FAILS(json_get_int64(root, "c", JSON_REQUIRED, &number, &test_error), ERR_MALFORMED,
                 "'c' is not a 64-bit integer");
}

Test(json, a_document_is_written_back_unchanged) {
    const char *text = "{'n':1.50e3,'big':123456789012345678901234,'s':'é\\u0000\\n\\\\','':[],"
                       "'l':[null,true,false,{'k':{}}]}";
    cr_assert_str_eq(test_json_text(test_json(text)), text);
}

Test(json, malformed_text_is_refused) {
    const char *bad[] = {"",           "<html>",      "{\"a\":1",  "{\"a\":{}", "{}{}",
                         "[1,]",       "[nul]",       "[tru]",     "[01]",      "{\"a\" 1}",
                         "[1 2]",      "[\"\xff\"]",  "[\"\\x\"]", "[[1]",      "[1]]",
                         "{\"a\":1,}", "7",           "[-]",       "[1.]",      "{\"a\":}",
                         "{\"a\":[1}", "[{\"a\":1]]", "[nullx]"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect_eq(parse(bad[i]), ERR_MALFORMED, "accepted %s", bad[i]);
}

Test(json, nesting_is_limited) {
    char text[2 * JSON_MOST_DEPTH + 3] = "";
    memset(text, '[', JSON_MOST_DEPTH + 1);
    memset(text + JSON_MOST_DEPTH + 1, ']', JSON_MOST_DEPTH + 1);
    ASSERT_FAILS(parse(text), ERR_LIMIT, "nested too deep");
    text[2 * JSON_MOST_DEPTH + 1] = '\0';
    ASSERT_OK(parse(text + 1));
}

Test(json, raw_paths_stay_text_until_expanded) {
    buf text = buf_make(&test_scope, KIB);
    buf_text(&text, "{\"a\":[{\"s\":{\"x\": 1} ,\"t\":{}},{\"s\":[]}],\"s\":{\"y\":2}}");
    json *root = NULL;
    ASSERT_OK(json_parse_padded(&test_scope, buf_contents(&text),
                                (const char *const[]){"a.*.s", NULL}, &root, &test_error));
    const json *raw = json_get(json_first(json_get(root, "a")), "s"), *expanded = NULL;
    cr_assert_eq(raw->type, JSON_RAW);
    cr_assert_eq(json_get(root, "s")->type, JSON_OBJECT);
    ASSERT_OK(json_expand(&test_scope, raw, &expanded, &test_error));
    cr_assert(json_equal(expanded, test_json("{'x':1}")));
    cr_assert_str_eq(test_json_text(root), "{'a':[{'s':{'x': 1} ,'t':{}},{'s':[]}],'s':{'y':2}}");
}

Test(json, edits_keep_member_order_and_spare_clones) {
    json *root = test_json("{'a':1,'b':[2],'c':3}"), *copy = json_clone(&test_scope, root);
    cr_assert(json_set(root, "c", json_new_text(&test_scope, "x")));
    cr_assert(json_set(root, "d", json_new_bool(&test_scope, true)));
    cr_assert(json_push(json_get(root, "b"), json_new_int(&test_scope, 4)));
    json_remove(root, "a");
    cr_assert_str_eq(test_json_text(root), "{'b':[2,4],'c':'x','d':true}");
    cr_assert(json_equal(copy, test_json("{'c':3,'b':[2],'a':1}")));
    cr_assert_not(json_equal(copy, root));
}

Test(json, the_writer_places_commas_and_escapes) {
    buf text = buf_make(&test_scope, KIB);
    json_writer to = {.out = &text};
    json_begin_object(&to, NULL);
    json_put_optional_text(&to, "absent", NULL);
    json_begin_array(&to, "empty");
    json_end_array(&to);
    json_put_text(&to, "a\"b", "c\\\n\xff");
    json_begin_array(&to, "");
    json_put_int(&to, NULL, INT64_MIN);
    json_put_bool(&to, NULL, false);
    json_put_text(&to, NULL, NULL);
    json_put_raw(&to, NULL, slice_of("{ }"));
    json_put_node(&to, NULL, test_json("[1,2]"));
    json_end_array(&to);
    json_end_object(&to);
    cr_assert_str_eq(text.data, "{\"empty\":[],\"a\\\"b\":\"c\\\\\\n\\ufffd\","
                                "\"\":[-9223372036854775808,false,null,{ },[1,2]]}");
}
