// Numbers that have an exponent. Whatever the rules, the exponents that suit a mantissa are a range.
//
// A mantissa is short, so a model that starts a number out of range is soon made to bring it back.
#include "text/grammar/number.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_WHOLE_DIGITS = 4, MAX_LEADING_ZEROS = 3, MAX_EXPONENT = 999, MAX_SPARE_ZEROS = 6 };
enum { LEAST_MAGNITUDE = -323 }; // that of the least double, 0.5e-323

// 0.digits times 10^magnitude. Zero has no digits.
typedef struct {
    char digits[WF_DECIMAL_BYTES];
    int n_digits, magnitude;
} scientific;

static scientific scientific_of(const wf_decimal *d) {
    scientific x;
    snprintf(x.digits, sizeof x.digits, "%s%s", d->whole, d->fraction);
    const size_t n_zeros = strspn(x.digits, "0");
    x.n_digits = (int)strlen(x.digits + n_zeros);
    x.magnitude = (int)strlen(d->whole) - (int)n_zeros;
    memmove(x.digits, x.digits + n_zeros, (size_t)x.n_digits);
    while (x.n_digits > 0 && x.digits[x.n_digits - 1] == '0') x.n_digits--;
    return x;
}

typedef struct {
    const wf_number_rules *rules;
    scientific bounds[2];
    int divisor, n_decimals; // the factor, if there is one, with no zero at its end
    int max_digits;
} builder;

enum { DEAD, START, SIGN, WHOLE, AFTER_POINT, FRACTION, AFTER_E, AFTER_SIGN, EXPONENT };

typedef struct {
    int16_t first, last;
} range;

typedef union {
    struct {
        int8_t phase, is_negative;
        int8_t n_digits,
            magnitude;    // from the first that is not 0; the count stops where it no longer matters
        int8_t orders[2]; // of the digits against each bound's: -1, 0 or 1
        int8_t n_zeros;   // at the end, which `remainder` leaves out
        int8_t unused;
        int32_t remainder;
        range ranges[4]; // what the rest of the exponent may be, by its number of digits
    };
    wf_dfa_key key;
} reading;

_Static_assert(sizeof(reading) == sizeof(wf_dfa_key), "a reading is a key");

static const reading NOWHERE = {.key = {{0}}};

static range within(range r, int first, int last) {
    if (first < r.first) first = r.first;
    if (last > r.last) last = r.last;
    return first > last ? (range){1, 0} : (range){(int16_t)first, (int16_t)last};
}

// Whether the digits decide how the number compares with bound `i`, and not the signs alone.
static bool digits_count(const builder *b, const reading *r, int i) {
    return b->bounds[i].n_digits > 0 && b->rules->bounds[i].value.is_negative == r->is_negative;
}

static bool allows_zero(const builder *b) {
    for (int i = 0; i < 2; i++)
        if (b->bounds[i].n_digits ? b->rules->bounds[i].value.is_negative == i
                                  : b->rules->bounds[i].is_exclusive)
            return false;
    return true;
}

static range within_bound(const builder *b, const reading *r, int i, range exponents) {
    const bool is_ceiling = i != r->is_negative; // for the number without its sign
    if (!digits_count(b, r, i)) return is_ceiling ? (range){1, 0} : exponents;
    const int order = r->orders[i] ? r->orders[i] : -(r->n_digits < b->bounds[i].n_digits);
    const bool fits = order ? (order < 0) == is_ceiling : !b->rules->bounds[i].is_exclusive;
    const int level = b->bounds[i].magnitude - r->magnitude;
    return is_ceiling ? within(exponents, -MAX_EXPONENT, level - !fits)
                      : within(exponents, level + !fits, MAX_EXPONENT);
}

static range within_factor(const builder *b, const reading *r, range exponents) {
    int remainder = r->remainder, shift = 0;
    for (; remainder != 0 && shift < 20; shift++) remainder = 10 * remainder % b->divisor;
    if (remainder != 0) return (range){1, 0};
    // A larger double may not be a multiple, though its text is.
    const int last = b->divisor > 1 ? DBL_DIG - r->magnitude : MAX_EXPONENT;
    return within(exponents, shift - b->n_decimals + r->n_digits - r->n_zeros - r->magnitude, last);
}

static reading begin_exponent(const builder *b, const reading *r) {
    // It stays within the range of doubles.
    range e = {(int16_t)(LEAST_MAGNITUDE - r->magnitude), (int16_t)(DBL_MAX_10_EXP - r->magnitude)};
    if (r->n_digits == 0 && !allows_zero(b)) return NOWHERE;
    for (int i = 0; i < 2 && r->n_digits > 0; i++)
        if (b->rules->bounds[i].is_set) e = within_bound(b, r, i, e);
    if (b->divisor && r->n_digits > 0) e = within_factor(b, r, e);
    if (b->rules->is_integer) e = within(e, 0, MAX_EXPONENT);
    return e.first > e.last ? NOWHERE : (reading){.phase = AFTER_E, .ranges = {e}};
}

static reading after_sign(range e, bool is_negative) {
    if (is_negative) e = (range){(int16_t)-e.last, (int16_t)-e.first};
    return (reading){.phase = AFTER_SIGN,
                     .ranges = {{1, 0}, within(e, 0, 9), within(e, 0, 99), within(e, 0, 999)}};
}

static reading exponent_digit(const reading *r, int digit) {
    reading next = {.phase = EXPONENT, .ranges = {[3] = {1, 0}}};
    for (int n_left = 0, unit = 1; n_left < 3; n_left++, unit *= 10) {
        const range before = r->ranges[n_left + 1];
        next.ranges[n_left] =
            within((range){0, (int16_t)(unit - 1)}, before.first - digit * unit, before.last - digit * unit);
    }
    return next;
}

static reading mantissa_digit(const builder *b, reading r, int digit) {
    const bool is_whole = r.phase < AFTER_POINT;
    if (r.phase == WHOLE && (r.n_digits == 0 || r.magnitude == MAX_WHOLE_DIGITS)) return NOWHERE;
    r.phase = is_whole ? WHOLE : FRACTION;
    if (digit == 0 && r.n_digits == 0) {
        r.magnitude = (int8_t)(r.magnitude - !is_whole);
        return r.magnitude < -MAX_LEADING_ZEROS ? NOWHERE : r;
    }
    // A model that wants 4.5 for an integer must not be led on to 4.5e1.
    if (r.n_digits == b->max_digits || (b->rules->is_integer && !is_whole && digit != 0)) return NOWHERE;
    int n_that_matter = b->divisor ? b->max_digits : 1;
    for (int i = 0; i < 2; i++) {
        if (!digits_count(b, &r, i) || r.orders[i]) continue;
        const int own = r.n_digits < b->bounds[i].n_digits ? b->bounds[i].digits[r.n_digits] - '0' : 0;
        r.orders[i] = (int8_t)((digit > own) - (digit < own));
        if (!r.orders[i] && b->bounds[i].n_digits > n_that_matter) n_that_matter = b->bounds[i].n_digits;
    }
    r.n_digits = (int8_t)(r.n_digits < n_that_matter ? r.n_digits + 1 : n_that_matter);
    r.magnitude = (int8_t)(r.magnitude + is_whole);
    if (!b->divisor) return r;
    r.n_zeros++;
    for (; digit != 0 && r.n_zeros > 0; r.n_zeros--)
        r.remainder = (10 * r.remainder + (r.n_zeros == 1 ? digit : 0)) % b->divisor;
    return r;
}

static reading next_reading(const builder *b, reading r, uint32_t class_id) {
    if (r.phase == AFTER_E) {
        r = after_sign(r.ranges[0], class_id == WF_MINUS);
        if (class_id == WF_MINUS || class_id == WF_PLUS) return r;
    }
    const int digit = (int)class_id - WF_DIGIT_0;
    if (digit >= 0) return r.phase > AFTER_E ? exponent_digit(&r, digit) : mantissa_digit(b, r, digit);
    if (class_id == WF_MINUS && r.phase == START) return (reading){.phase = SIGN, .is_negative = true};
    if (class_id == WF_LETTER_E && (r.phase == WHOLE || r.phase == FRACTION)) return begin_exponent(b, &r);
    if (class_id != WF_POINT || r.phase != WHOLE) return NOWHERE;
    r.phase = AFTER_POINT;
    return r;
}

// Whether the sign alone puts a number out of range. Zero is left to be written without one.
static bool has_wrong_sign(const builder *b, const reading *r) {
    const int ceiling = !r->is_negative;
    return r->n_digits > 0 && b->rules->bounds[ceiling].is_set && !digits_count(b, r, ceiling);
}

static wf_dfa_key move(void *user, wf_dfa_key key, uint32_t class_id) {
    const reading r = next_reading(user, (reading){.key = key}, class_id);
    return has_wrong_sign(user, &r) ? NOWHERE.key : r.key;
}

static bool accepts(void *user, wf_dfa_key key) {
    (void)user;
    const reading r = {.key = key};
    return r.phase == EXPONENT && r.ranges[0].first == 0;
}

wf_dfa wf_dfa_of_exponents(wf_arena *arena, const wf_number_rules *rules) {
    builder b = {rules, .divisor = (int)rules->factors[0].divisor,
                 .n_decimals = (int)rules->factors[0].n_decimals};
    for (int i = 0; i < 2; i++) b.bounds[i] = scientific_of(&rules->bounds[i].value);
    // An integer that is a multiple of 0.25 is one of 1, and of 2.5 one of 5.
    for (; rules->is_integer && b.n_decimals > 0; b.n_decimals--)
        b.divisor /= (b.divisor % 2 ? 1 : 2) * (b.divisor % 5 ? 1 : 5);
    if (rules->is_integer && !b.divisor) b.divisor = 1;
    for (; b.divisor > 0 && b.divisor % 10 == 0; b.divisor /= 10) b.n_decimals--;
    // Each remainder multiplies the states.
    b.max_digits = !b.divisor ? WF_MAX_SCIENTIFIC_BYTES : b.divisor == 1 ? 7 : b.divisor <= 25 ? 4 : 3;
    const wf_dfa_source source = {&b, (reading){.phase = START}.key, move, accepts};
    return wf_dfa_explore(arena, WF_NUMBER_ALPHABET, &source);
}

static wf_node optional(wf_graph *graph, const char *text, wf_node next) {
    return wf_either(graph, next, wf_text(graph, text, next));
}

// The rest of a fraction, which has begun if `digits` is not empty.
static wf_node fraction(wf_graph *graph, const char *digits, int n_digits, wf_node next) {
    wf_node rest = wf_repeat(graph, wf_text(graph, "0", WF_RETURN), n_digits == 0, MAX_SPARE_ZEROS, next);
    for (int i = n_digits; i-- > 0;) rest = wf_bytes(graph, (uint8_t)digits[i], (uint8_t)digits[i], rest);
    return wf_either(graph, wf_text(graph, ".", rest), n_digits == 0 ? next : WF_FAIL);
}

static wf_node exponent(wf_graph *graph, int value) {
    char digits[16];
    snprintf(digits, sizeof digits, "%d", abs(value));
    wf_node rest = wf_text(graph, digits, WF_RETURN);
    if (abs(value) < 10) rest = optional(graph, "0", rest);
    rest = value < 0 ? wf_text(graph, "-", rest) : optional(graph, "+", rest);
    return wf_either(graph, wf_text(graph, "e", rest), wf_text(graph, "E", rest));
}

wf_node wf_number_spellings(wf_graph *graph, const wf_decimal *d, bool is_bare) {
    const scientific x = scientific_of(d);
    // With a point or an exponent it is read as a double, which may be another number.
    char text[WF_DECIMAL_BYTES];
    snprintf(text, sizeof text, "%.0f", strtod(d->whole, NULL));
    is_bare |= strcmp(text, d->whole) != 0;
    wf_node any =
        wf_text(graph, d->whole,
                is_bare ? WF_RETURN : fraction(graph, d->fraction, (int)strlen(d->fraction), WF_RETURN));
    for (int n_whole = 1; !is_bare && n_whole <= x.n_digits && n_whole <= MAX_WHOLE_DIGITS; n_whole++) {
        wf_node one =
            fraction(graph, x.digits + n_whole, x.n_digits - n_whole, exponent(graph, x.magnitude - n_whole));
        for (int i = n_whole; i-- > 0;)
            one = wf_bytes(graph, (uint8_t)x.digits[i], (uint8_t)x.digits[i], one);
        any = wf_either(graph, any, one);
    }
    return d->is_negative ? wf_text(graph, "-", any) : any;
}
