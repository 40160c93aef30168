#include "unit.h"

#include "base/random.h"
#include "format/json/json.h"

#include <stdlib.h>

static weft_error err;

static weft_status parse(json_t **out, const char *text, unsigned flags) {
    return wf_json_parse(out, text, strlen(text), flags, "it", &err);
}

static void expect(const char *text, const char *as_jansson_reads) {
    json_t *ours, *theirs = json_loads(as_jansson_reads, JSON_DECODE_ANY, NULL);
    assert_ok(parse(&ours, text, 0));
    assert_true(json_equal(ours, theirs));
    json_decref(ours);
    json_decref(theirs);
}

static void expect_refusal(const char *text, unsigned flags, const char *message) {
    json_t *value;
    assert_fails(parse(&value, text, flags), WEFT_BAD_ARGUMENT, message);
    assert_null(value);
}

static void agrees_with_jansson_on_damaged_texts(void **state) {
    (void)state;
    static const char SOUND[] = "{\"a\\n\\u00e9\": [0, -12, 1.25e-3, 0.1, 7E+2, true, false, null, {}, []],\n"
                                " \"b\": {\"c\": \"\\\"\\\\\\/\\b\\f\\r\\t\\u0000 é€😀\", \"c\": -0.0}}";
    static const char BYTES[] = "{}[],:\"\\ \n\t01.-+eEu\x80\xC0\xED\xF4\xFF";
    uint64_t seed = 1;
    size_t n_sound = 0;
    for (int i = 0; i < 20000; i++) {
        const size_t n = i % 8 ? strlen(SOUND) : 1 + wf_random_next(&seed) % strlen(SOUND);
        char *text = memcpy(malloc(n), SOUND, n); // not terminated
        for (int j = 0; j < i % 3; j++)
            text[wf_random_next(&seed) % n] = BYTES[wf_random_next(&seed) % strlen(BYTES)];
        json_error_t error;
        json_t *ours, *theirs = json_loadb(text, n, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
        assert_int_equal(wf_json_parse(&ours, text, n, 0, "it", NULL) == WEFT_OK, theirs != NULL);
        if (theirs) assert_true(json_equal(ours, theirs));
        if (theirs || json_error_code(&error) == json_error_invalid_syntax)
            assert_int_equal(wf_json_check(NULL, text, n, "it", NULL) == WEFT_OK, theirs != NULL);
        n_sound += theirs != NULL;
        json_decref(ours);
        json_decref(theirs);
        free(text);
    }
    assert_in_range(n_sound, 5000, 15000);
}

static void mends_what_clients_send(void **state) {
    (void)state;
    expect("\xEF\xBB\xBF[1]", "[1]");
    expect("\"\\ud83d\\ude00 \\ud83d\\u0041 \\ude00\\ude00 \\ud83d\"",
           "\"😀 \\ufffdA \\ufffd\\ufffd \\ufffd\"");
    expect("[18446744073709551615, -9223372036854775809, 9223372036854775807, -9223372036854775808]",
           "[18446744073709551615.0, -9223372036854775809.0, 9223372036854775807, -9223372036854775808]");
    expect("[1.5e-99999999999999999999, 0.0e99999999999999999999]", "[0.0, 0.0]");
    json_t *value;
    assert_ok(parse(&value, "[1.5e999, -18446744073709551615]", WF_JSON_HUGE_AS_TEXT));
    assert_string_equal(json_string_value(json_array_get(value, 0)), "\3771.5e999");
    assert_string_equal(json_string_value(json_array_get(value, 1)), "\377-18446744073709551615");
    json_decref(value);
    value = wf_json_text("a\xFF\xE2\x82 é");
    assert_string_equal(json_string_value(value), "a\uFFFD\uFFFD\uFFFD é");
    json_decref(value);
}

static void names_the_place_and_the_cause(void **state) {
    (void)state;
    expect_refusal("{\n \"é\": 1 2}", 0, "it is not JSON: line 2, column 9: expected ',' or '}'");
    expect_refusal("", 0, "line 1, column 1: expected a value, but the text ends");
    expect_refusal("[1e999]", 0, "column 2: the number is too large");
    expect_refusal("{\"\\u0000\": 1}", 0, "\\u0000 is not allowed");
    expect_refusal("\"\\u0000\"", WF_JSON_NO_NUL, "\\u0000 is not allowed");
    expect_refusal("{\"a\": 1, \"a\": 2}", WF_JSON_UNIQUE_KEYS, "duplicate object key");
}

static void bounds_the_values(void **state) {
    (void)state;
    const size_t n_bytes = 2 * WF_JSON_MAX_VALUES + 1;
    char *text = malloc(n_bytes);
    for (size_t i = 0; i < n_bytes; i++) text[i] = i == 0 ? '[' : i + 1 == n_bytes ? ']' : ",0"[i % 2];
    size_t n_values;
    assert_fails(wf_json_check(&n_values, text, n_bytes, "it", &err), WEFT_BAD_ARGUMENT,
                 "more than 1048576 values");
    assert_int_equal(n_values, WF_JSON_MAX_VALUES + 1);
    json_t *value;
    assert_ok(wf_json_parse(&value, text, n_bytes, WF_JSON_LARGE, "it", &err));
    json_decref(value);
    text[2] = '[';
    assert_ok(wf_json_check(&n_values, text + 2, n_bytes - 2, "it", &err));
    assert_int_equal(n_values, WF_JSON_MAX_VALUES);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_jansson_on_damaged_texts), cmocka_unit_test(mends_what_clients_send),
        cmocka_unit_test(names_the_place_and_the_cause), cmocka_unit_test(bounds_the_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
