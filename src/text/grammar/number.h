// Numbers within bounds, as DFAs over their digits.
#pragma once

#include "text/grammar/dfa.h"
#include "text/grammar/graph.h"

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

// divisor / 10^n_decimals, or none if `divisor` is 0.
typedef struct {
    uint32_t divisor, n_decimals;
} wf_factor;

// Starts zeroed but for the flags, and then allows every number.
typedef struct {
    bool is_integer;
    bool is_bare; // an integer has no point and no exponent
    struct {
        bool is_set, is_exclusive;
        wf_decimal value;
    } bounds[2];          // the lower and the upper
    wf_factor factors[2]; // the least common multiples of those that it must have, and of `barred`
    wf_factor barred[8];
    size_t n_barred;
} wf_number_rules;

void wf_number_limit(wf_number_rules *rules, const json_t *bound, bool is_upper, bool is_exclusive);
// `factor` is positive.
void wf_number_divide(wf_job *job, wf_number_rules *rules, const wf_decimal *factor, bool is_barred);
// The numbers that have no exponent.
wf_dfa wf_dfa_of_number(wf_arena *arena, wf_number_rules *rules);

// exponents.c

// Those that have one. The DFA does not limit their length.
enum { WF_MAX_SCIENTIFIC_BYTES = 25 };
wf_dfa wf_dfa_of_exponents(wf_arena *arena, const wf_number_rules *rules);
// A rule for the ways to write one number.
wf_node wf_number_spellings(wf_graph *graph, const wf_decimal *d, bool is_bare);

// Both DFAs read these classes of characters.
enum { WF_NOT_IN_NUMBERS, WF_PLUS, WF_MINUS, WF_POINT, WF_LETTER_E, WF_DIGIT_0 };
extern const wf_alphabet WF_NUMBER_ALPHABET;
