#include "server/api/store.h"
#include "unit.h"

// A value whose text has `n_bytes`, which are at least 4.
static bool put(store *s, const char *key, size_t n_bytes) {
    json_t *value = json_pack("[o]", json_sprintf("%*s", (int)n_bytes - 4, ""));
    const bool is_kept = store_put(s, key, value);
    json_decref(value);
    return is_kept;
}

// 0 for a value that is not there.
static size_t size_of(store *s, const char *key) {
    char *text = NULL;
    wf_field_error f;
    assert_true(store_get(s, key, &text, &f));
    const size_t n_bytes = text ? strlen(text) : 0;
    free(text);
    return n_bytes;
}

static void past_the_count_the_least_recently_used_goes(void **state) {
    (void)state;
    store *s = store_new(1000, 3);
    assert_true(put(s, "a", 10) && put(s, "b", 20) && put(s, "c", 30));
    assert_int_equal(size_of(s, "a"), 10);
    assert_true(put(s, "d", 40));
    assert_int_equal(size_of(s, "b"), 0);
    assert_int_equal(size_of(s, "a") + size_of(s, "c") + size_of(s, "d"), 80);
    store_free(s);
}

static void past_the_bytes_as_many_go_as_must(void **state) {
    (void)state;
    store *s = store_new(100, 10);
    assert_true(put(s, "a", 30) && put(s, "b", 30) && put(s, "c", 40) && put(s, "d", 60));
    assert_int_equal(size_of(s, "a") + size_of(s, "b"), 0);
    assert_false(put(s, "too large", 101));
    assert_int_equal(size_of(s, "c") + size_of(s, "d"), 100);
    store_remove(s, "d");
    assert_true(put(s, "e", 60));
    assert_int_equal(size_of(s, "d"), 0);
    assert_int_equal(size_of(s, "c") + size_of(s, "e"), 100);
    store_free(s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(past_the_count_the_least_recently_used_goes),
        cmocka_unit_test(past_the_bytes_as_many_go_as_must),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
