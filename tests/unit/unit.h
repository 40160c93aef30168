// cmocka, with the headers that it needs first.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "weft.h"

#include <string.h>

// Both expect a weft_error named `err`.
#define assert_ok(call)                                                                                      \
    do {                                                                                                     \
        if ((call) != WEFT_OK) fail_msg("%s", err.message);                                                  \
    } while (0)

#define assert_fails(call, expected_status, words)                                                           \
    do {                                                                                                     \
        assert_int_equal(call, expected_status);                                                             \
        if (!strstr(err.message, words)) fail_msg("\"%s\" lacks \"%s\"", err.message, words);                \
    } while (0)
