// Normal forms. The expected texts are those of Python's unicodedata.
#include "unit.h"

#include "text/tokenizer/unicode.h"

static weft_error err;

static void expect(unsigned steps, const char *text, const char *expected) {
    wf_normalizer n = {0};
    wf_string result = {text, strlen(text)};
    assert_ok(wf_normalize_text(&n, &result, steps, &err));
    assert_int_equal(result.n_bytes, strlen(expected));
    assert_memory_equal(result.bytes, expected, result.n_bytes);
    wf_normalizer_clear(&n);
}

static void nfc_orders_and_composes(void **state) {
    (void)state;
    expect(WF_COMPOSE, "cafe\u0301 e", "caf\u00E9 e");
    expect(WF_COMPOSE, "\u1E0B\u0323 q\u0307\u0323", "\u1E0D\u0307 q\u0323\u0307");
    expect(WF_COMPOSE, "\u212B\u0958\uFB01", "\u00C5\u0915\u093C\uFB01");
    expect(WF_COMPOSE, "\u1100\u1161\u11A8\uAC00\u11A7", "\uAC01\uAC00\u11A7");
    expect(WF_COMPOSE, "e\xFF\u0301\xCC", "e\xFF\u0301\xCC");
}

static void case_and_accents_are_folded(void **state) {
    (void)state;
    expect(WF_LOWERCASE, "AZ[\u00C9\u0130 E\u0301", "az[\u00E9i\u0307 e\u0301");
    expect(WF_STRIP_ACCENTS, "\u00C9\uAC00\u0915\u093E", "E\u1100\u1161\u0915\u093E");
    expect(WF_STRIP_ACCENTS | WF_LOWERCASE, "\u0130\u0301", "i");
}

// Sorting these by exchanges would take minutes.
static void a_long_run_of_marks_is_ordered(void **state) {
    (void)state;
    enum { N_PAIRS = 1 << 17 };
    static char text[4 * N_PAIRS + 1], expected[4 * N_PAIRS + 1];
    char *in = text, *out = expected;
    for (size_t i = 0; i < N_PAIRS; i++) {
        in = stpcpy(in, "\u0301\u0323");
        out = stpcpy(out, i < N_PAIRS / 2 ? "\u0323\u0323" : "\u0301\u0301");
    }
    expect(WF_COMPOSE, text, expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nfc_orders_and_composes),
        cmocka_unit_test(case_and_accents_are_folded),
        cmocka_unit_test(a_long_run_of_marks_is_ordered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
