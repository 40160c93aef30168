#include "unit.h"

#include "base/size.h"
#include "engine/prompts/digest.h"

// The expected values are the xxhash package's.
static void equals_xxh64(void **state) {
    (void)state;
    static const struct {
        size_t n_bytes;
        uint64_t seed, expected;
    } cases[] = {
        {0, 0, 0xef46db3751d8e999},
        {1, 0, 0x1f25c8d0bc1f4bb6},
        {4, 1, 0x5ec9fdd10fcbcb0e},
        {15, 0, 0x1b47cb8243cc8e32},
        {31, 0x8000000000000005, 0x48f13afe7ce2d647},
        {32, 0, 0x23c3c17ef790fd97},
        {63, 9, 0x9b12b279a06e44d5},
        {300, 12345, 0x3b45f71459bc8faf},
    };
    uint8_t bytes[300];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)(i * 7 + 3);
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        assert_int_equal(wf_digest(cases[i].seed, bytes, cases[i].n_bytes), cases[i].expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(equals_xxh64)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
