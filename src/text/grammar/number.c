#include "text/grammar/number.h"

#include "text/grammar/scan.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DIVISOR = 100000, MAX_ZEROS = 3 };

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
    // Of an integer of 64 to 128 bits, the parser has kept only the nearest double.
    const bool may_be_rounded =
        fabs(json_real_value(bound)) >= 0x1p63 && fabs(json_real_value(bound)) <= 0x1p128;
    const bool moves = (is_exclusive && !rules->is_integer) || may_be_rounded;
    if (moves && inner >= -DBL_MAX && inner <= DBL_MAX) {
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
void wf_number_divide(wf_job *job, wf_number_rules *rules, const wf_decimal *factor, bool is_barred) {
    wf_spend(job, 250);
    wf_factor *known = &rules->factors[is_barred];
    const size_t n_own = strlen(factor->fraction), n_decimals = wf_max(n_own, known->n_decimals);
    uint64_t a = 0, b = known->divisor;
    for (const char *c = factor->whole; *c; c++) a = times_ten_plus(job, a, *c - '0');
    for (size_t i = 0; i < n_decimals; i++)
        a = times_ten_plus(job, a, i < n_own ? factor->fraction[i] - '0' : 0);
    for (size_t i = known->n_decimals; i < n_decimals; i++) b = times_ten_plus(job, b, 0);
    const uint64_t both = b ? a / greatest_divisor(a, b) * b : a;
    if (is_barred && rules->n_barred == WF_COUNT(rules->barred))
        wf_job_fail(job, WEFT_UNSUPPORTED, "at most %zu factors can be ruled out", rules->n_barred);
    if (is_barred) rules->barred[rules->n_barred++] = (wf_factor){(uint32_t)a, (uint32_t)n_decimals};
    if (both > MAX_DIVISOR)
        wf_job_fail(job, WEFT_UNSUPPORTED, "the factors' common multiple is over %d", MAX_DIVISOR);
    *known = (wf_factor){(uint32_t)both, (uint32_t)n_decimals};
}

enum { DEAD, START, SIGN, ZERO, WHOLE, AFTER_POINT, FRACTION };
enum { NO_MULTIPLE = -1 };

// How far a number has been read. It is a DFA's key, so it forgets what no longer matters.
typedef struct {
    int16_t phase, is_negative;
    int32_t n_digits;      // of this part
    int32_t orders[2];     // of the digits against each bound's: -1, 0 or 1
    int32_t remainders[2]; // by each factor, or NO_MULTIPLE
    int32_t n_significant; // counted only beside a barred factor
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

// Returns whether the number may go on.
static bool divide(const wf_number_rules *rules, reading *r, bool is_whole, size_t at, int digit) {
    if (rules->is_integer && !is_whole && digit != 0) return false;
    for (int i = 0; i < 2; i++) {
        const wf_factor f = rules->factors[i];
        if (!f.divisor || r->remainders[i] == NO_MULTIPLE) continue;
        if (is_whole || at < f.n_decimals)
            r->remainders[i] = (10 * r->remainders[i] + digit) % (int32_t)f.divisor;
        else if (digit != 0)
            r->remainders[i] = NO_MULTIPLE;
    }
    // With more digits, it might be read as a double that is a multiple.
    if (rules->factors[1].divisor && (digit != 0 || r->n_significant > 0)) r->n_significant++;
    return r->remainders[0] != NO_MULTIPLE && r->n_significant <= DBL_DIG;
}

// `remainder` is by `common`, of a number that has `n_decimals` so far.
static bool is_multiple(wf_factor f, wf_factor common, int32_t remainder, int32_t n_decimals) {
    for (uint32_t i = (uint32_t)n_decimals; remainder > 0 && i < common.n_decimals; i++)
        remainder = 10 * remainder % (int32_t)common.divisor;
    for (; f.n_decimals < common.n_decimals; f.n_decimals++) f.divisor *= 10;
    return remainder == 0 || (remainder > 0 && remainder % (int32_t)f.divisor == 0);
}

static void add_digit(const wf_number_rules *rules, reading *r, int digit) {
    const bool is_whole = r->phase < AFTER_POINT;
    const size_t at = (size_t)r->n_digits;
    size_t n_that_matter = is_whole ? 0 : wf_max(rules->factors[0].n_decimals, rules->factors[1].n_decimals);
    if (!is_whole && rules->is_integer) n_that_matter = wf_max(n_that_matter, MAX_ZEROS);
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
    const bool drags_on = !is_whole && rules->is_integer && at >= MAX_ZEROS;
    if (drags_on || !divide(rules, r, is_whole, at, digit)) *r = (reading){.phase = DEAD};
}

static wf_dfa_key move(void *user, wf_dfa_key key, uint32_t class_id) {
    const wf_number_rules *rules = user;
    reading r;
    memcpy(&r, &key, sizeof r);
    // With a point it is read as a double, which could round a long integer past its bound.
    const bool is_bare = rules->is_bare || (rules->is_integer && r.n_digits > DBL_DIG);
    if (class_id == WF_MINUS && r.phase == START)
        r.phase = SIGN, r.is_negative = true;
    else if (class_id == WF_POINT && (r.phase == ZERO || r.phase == WHOLE) && !is_bare)
        end_whole(rules, &r);
    else if (class_id >= WF_DIGIT_0 && r.phase != ZERO)
        add_digit(rules, &r, (int)class_id - WF_DIGIT_0);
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
    for (size_t i = 0; i < rules->n_barred; i++)
        if (is_multiple(rules->barred[i], rules->factors[1], r.remainders[1], r.n_digits)) return false;
    return is_multiple(rules->factors[0], rules->factors[0], r.remainders[0], r.n_digits);
}

static const uint32_t STARTS[] = {0,   '+', ',', '-', '.', '/', '0', '1', '2', '3', '4',
                                  '5', '6', '7', '8', '9', ':', 'E', 'F', 'e', 'f', WF_LAST_CHAR + 1};
static const uint32_t CLASSES[] = {0,  WF_PLUS, 0,  WF_MINUS, WF_POINT, 0, WF_DIGIT_0,  6, 7,           8, 9,
                                   10, 11,      12, 13,       14,       0, WF_LETTER_E, 0, WF_LETTER_E, 0};
const wf_alphabet WF_NUMBER_ALPHABET = {STARTS, CLASSES, WF_COUNT(CLASSES), WF_DIGIT_0 + 10};

wf_dfa wf_dfa_of_number(wf_arena *arena, wf_number_rules *rules) {
    wf_dfa_source source = {rules, .move = move, .accepts = accepts};
    memcpy(&source.start, &(reading){.phase = START}, sizeof source.start);
    return wf_dfa_explore(arena, WF_NUMBER_ALPHABET, &source);
}
