// Numbers within bounds, as DFAs over their digits. Such a number has no exponent.
#pragma once

#include "text/grammar/dfa.h"

#include <jansson.h>

// Room for any double.
typedef struct {
    bool is_negative;
    char whole[312];    // without leading zeros, or "0"
    char fraction[344]; // without trailing zeros
} wf_decimal;

// The shortest decimal that reads back as the number.
wf_decimal wf_decimal_of(const json_t *number);
enum { WF_DECIMAL_BYTES = sizeof(wf_decimal) + 1 };
void wf_decimal_print(char text[WF_DECIMAL_BYTES], const wf_decimal *d);

// Starts zeroed but for `is_integer`, and then allows every number.
typedef struct {
    bool is_integer;
    struct {
        bool is_set, is_exclusive;
        wf_decimal value;
    } bounds[2];                  // the lower and the upper
    uint32_t divisor, n_decimals; // if not 0, a number is a multiple of divisor / 10^n_decimals
} wf_number_rules;

void wf_number_limit(wf_number_rules *rules, const json_t *bound, bool is_upper, bool is_exclusive);
// `factor` is positive.
void wf_number_divide(wf_job *job, wf_number_rules *rules, const json_t *factor);
wf_dfa wf_dfa_of_number(wf_arena *arena, wf_number_rules *rules);
