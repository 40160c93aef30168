#include "base/memory.h"

#include "unit.h"

static const size_t MIB = 1 << 20;

// Whatever the sizes, all of the new block can be written, and the old one's pages are not provided anew.
static void renewed_pages_are_whole(void **state) {
    (void)state;
    const size_t SIZES[] = {9 * MIB + 5, 17 * MIB, 7 * MIB + 4097, 100, 8 * MIB};
    char *pages = NULL;
    for (size_t i = 0, n_old = 0; i < sizeof SIZES / sizeof *SIZES; n_old = SIZES[i++]) {
        pages = wf_pages_renew(pages, n_old, SIZES[i]);
        assert_non_null(pages);
#ifdef __linux__
        if (i == 1 || i == 2) assert_int_equal(pages[3 * MIB], i);
#endif
        memset(pages, (int)i + 1, SIZES[i]);
    }
    wf_pages_free(pages, 8 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(renewed_pages_are_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
