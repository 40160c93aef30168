#include "text/grammar/number.h"

#include "text/grammar/scan.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DIVISOR = 100000 };

static wf_decimal decimal_of_double(double x) {
    wf_decimal d = {.is_negative = x < 0, .whole = "0"};
    if (x < 0) x = -x;
    if (x == 0) return d;
    if (x >= 0x1p53) { // a validator compares an integer with the exact value
        snprintf(d.whole, sizeof d.whole, "%.0f", x);
        return d;
    }
    char text[40];
    for (int precision = 0; precision < DBL_DECIMAL_DIG; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, x);
        if (strtod(text, NULL) == x) break;
    }
    long place =
        strtol(strchr(text, 'e') + 1, NULL, 10); // of the next digit: 0 is the units, and -1 the tenths
    const size_t top = place > 0 ? (size_t)place : 0;
    memset(d.whole, '0', top + 1);
    if (place < 0) memset(d.fraction, '0', (size_t)-place);
    for (const char *c = text; *c != 'e'; c++)
        if (wf_is_digit(*c)) {
            *(place >= 0 ? d.whole + top - place : d.fraction - place - 1) = *c;
            place--;
        }
    return d;
}

wf_decimal wf_decimal_of(const json_t *number) {
    if (json_is_real(number)) return decimal_of_double(json_real_value(number));
    const int64_t n = json_integer_value(number);
    wf_decimal d = {.is_negative = n < 0};
    snprintf(d.whole, sizeof d.whole, "%" PRIu64, n < 0 ? -(uint64_t)n : (uint64_t)n);
    return d;
}

void wf_decimal_print(char text[WF_DECIMAL_BYTES], const wf_decimal *d) {
    snprintf(text, WF_DECIMAL_BYTES, "%s%s%s%s", d->is_negative ? "-" : "", d->whole, *d->fraction ? "." : "",
             d->fraction);
}

static int sign_of(long n) { return (n > 0) - (n < 0); }

static int compare(const wf_decimal *a, const wf_decimal *b) {
    if (a->is_negative != b->is_negative) return a->is_negative ? -1 : 1;
    long order = (long)strlen(a->whole) - (long)strlen(b->whole);
    if (!order) order = strcmp(a->whole, b->whole);
    if (!order) order = strcmp(a->fraction, b->fraction);
    return sign_of(a->is_negative ? -order : order);
}

static double neighbour(double x, bool is_below) {
    if (x == 0) return is_below ? -DBL_TRUE_MIN : DBL_TRUE_MIN;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits += (x < 0) == is_below ? 1 : UINT64_MAX;
    memcpy(&x, &bits, sizeof x);
    return x;
}

void wf_number_limit(wf_number_rules *rules, const json_t *bound, bool is_upper, bool is_exclusive) {
    wf_decimal value = wf_decimal_of(bound);
    // 0.99999999999999999999 is less than 1, but is read as 1. So the bound is the next double.
    const double inner = neighbour(json_number_value(bound), is_upper);
    if (is_exclusive && !rules->is_integer && inner >= -DBL_MAX && inner <= DBL_MAX) {
        value = decimal_of_double(inner);
        is_exclusive = false;
    }
    const int tightening = rules->bounds[is_upper].is_set
                               ? compare(&value, &rules->bounds[is_upper].value) * (is_upper ? -1 : 1)
                               : 1;
    if (tightening < 0 || (tightening == 0 && !is_exclusive)) return;
    rules->bounds[is_upper].is_set = true;
    rules->bounds[is_upper].is_exclusive = is_exclusive;
    rules->bounds[is_upper].value = value;
}

static uint64_t times_ten_plus(wf_job *job, uint64_t n, int digit) {
    n = 10 * n + (uint64_t)digit;
    if (n > MAX_DIVISOR) wf_job_fail(job, WEFT_UNSUPPORTED, "without its point it is over %d", MAX_DIVISOR);
    return n;
}

static uint64_t greatest_divisor(uint64_t a, uint64_t b) { return b ? greatest_divisor(b, a % b) : a; }

// Several factors make their least common multiple.
void wf_number_divide(wf_job *job, wf_number_rules *rules, const json_t *factor) {
    wf_spend(job, 250);
    const wf_decimal d = wf_decimal_of(factor);
    const size_t n_own = strlen(d.fraction), n_decimals = wf_max(n_own, rules->n_decimals);
    uint64_t a = 0, b = rules->divisor;
    for (const char *c = d.whole; *c; c++) a = times_ten_plus(job, a, *c - '0');
    for (size_t i = 0; i < n_decimals; i++) a = times_ten_plus(job, a, i < n_own ? d.fraction[i] - '0' : 0);
    for (size_t i = rules->n_decimals; i < n_decimals; i++) b = times_ten_plus(job, b, 0);
    const uint64_t multiple = b ? a / greatest_divisor(a, b) * b : a;
    if (multiple > MAX_DIVISOR)
        wf_job_fail(job, WEFT_UNSUPPORTED, "the factors' common multiple is over %d", MAX_DIVISOR);
    rules->divisor = (uint32_t)multiple;
    rules->n_decimals = (uint32_t)n_decimals;
}

enum { OTHER, MINUS, POINT, DIGIT_0, N_CLASSES = DIGIT_0 + 10 };
enum { DEAD, START, SIGN, ZERO, WHOLE, AFTER_POINT, FRACTION };

// How far a number has been read. It is a DFA's key, so it forgets what no longer matters.
typedef struct {
    int32_t phase, is_negative;
    int32_t n_digits;  // of this part
    int32_t orders[2]; // of the digits against each bound's: -1, 0 or 1
    int32_t remainder;
} reading;

_Static_assert(sizeof(reading) == sizeof(wf_dfa_key), "a reading is a key");

// Whether the digits decide how the number compares with bound `i`, and not the signs alone.
static bool digits_count(const wf_number_rules *rules, const reading *r, int i) {
    const wf_decimal *b = &rules->bounds[i].value;
    return rules->bounds[i].is_set &&
           (b->is_negative == r->is_negative || (b->whole[0] == '0' && !b->fraction[0]));
}

static void end_whole(const wf_number_rules *rules, reading *r) {
    for (int i = 0; i < 2; i++) {
        const long excess = r->n_digits - (long)strlen(rules->bounds[i].value.whole);
        if (digits_count(rules, r, i) && excess) r->orders[i] = sign_of(excess);
    }
    r->n_digits = 0;
    r->phase = AFTER_POINT;
}

static void add_digit(const wf_number_rules *rules, reading *r, int digit) {
    const bool is_whole = r->phase < AFTER_POINT;
    const size_t at = (size_t)r->n_digits;
    size_t n_that_matter = is_whole ? 0 : rules->n_decimals;
    for (int i = 0; i < 2; i++) {
        if (!digits_count(rules, r, i)) continue;
        const char *digits = is_whole ? rules->bounds[i].value.whole : rules->bounds[i].value.fraction;
        const size_t n = strlen(digits);
        if (is_whole && at >= n) r->orders[i] = 1;
        if (!r->orders[i]) r->orders[i] = sign_of(digit - (at < n ? digits[at] - '0' : 0));
        if (is_whole || !r->orders[i]) n_that_matter = wf_max(n_that_matter, n + is_whole);
    }
    r->n_digits = (int32_t)wf_min(at + 1, n_that_matter);
    r->phase = !is_whole ? FRACTION : r->phase != WHOLE && digit == 0 ? ZERO : WHOLE;
    if (!rules->divisor) return;
    if (is_whole || at < rules->n_decimals)
        r->remainder = (10 * r->remainder + digit) % (int32_t)rules->divisor;
    else if (digit != 0)
        *r = (reading){.phase = DEAD};
}

static wf_dfa_key move(void *user, wf_dfa_key key, uint32_t class_id) {
    const wf_number_rules *rules = user;
    reading r;
    memcpy(&r, &key, sizeof r);
    if (class_id == MINUS && r.phase == START)
        r.phase = SIGN, r.is_negative = true;
    else if (class_id == POINT && (r.phase == ZERO || r.phase == WHOLE) && !rules->is_integer)
        end_whole(rules, &r);
    else if (class_id >= DIGIT_0 && r.phase != ZERO)
        add_digit(rules, &r, (int)class_id - DIGIT_0);
    else
        r = (reading){.phase = DEAD};
    memcpy(&key, &r, sizeof r);
    return key;
}

static bool accepts(void *user, wf_dfa_key key) {
    const wf_number_rules *rules = user;
    reading r;
    memcpy(&r, &key, sizeof r);
    if (r.phase != ZERO && r.phase != WHOLE && r.phase != FRACTION) return false;
    if (r.phase != FRACTION) end_whole(rules, &r);
    for (int i = 0; i < 2; i++) {
        if (!rules->bounds[i].is_set) continue;
        int size = digits_count(rules, &r, i) ? r.orders[i] : 1;
        if (size == 0 && (size_t)r.n_digits < strlen(rules->bounds[i].value.fraction)) size = -1;
        const int inwards = size * (r.is_negative ? -1 : 1) * (i ? -1 : 1);
        if (inwards < 0 || (inwards == 0 && rules->bounds[i].is_exclusive)) return false;
    }
    for (uint32_t i = (uint32_t)r.n_digits; rules->divisor && i < rules->n_decimals; i++)
        r.remainder = 10 * r.remainder % (int32_t)rules->divisor;
    return r.remainder == 0;
}

wf_dfa wf_dfa_of_number(wf_arena *arena, wf_number_rules *rules) {
    static const uint32_t STARTS[] = {0,   '-', '.', '/', '0', '1', '2', '3',
                                      '4', '5', '6', '7', '8', '9', ':', WF_LAST_CHAR + 1};
    static const uint32_t CLASSES[] = {OTHER, MINUS, POINT, OTHER, DIGIT_0, 4,  5,    6,
                                       7,     8,     9,     10,    11,      12, OTHER};
    const wf_dfa_source source = {rules, {{START}}, move, accepts};
    return wf_dfa_explore(arena, (wf_alphabet){STARTS, CLASSES, WF_COUNT(CLASSES), N_CLASSES}, &source);
}
