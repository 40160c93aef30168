// The arithmetic operators, on numbers and on sequences. Integers have 64 bits, and fail where Python's would
// grow. Like the rest of the library, this calls no libm.
#include "base/elementary.h"
#include "text/jinja/value.h"

#include <math.h>

static _Noreturn void fail_overflow(wj_run *r) { wj_fail(r, "the integer does not fit in 64 bits"); }

double wj_floor(double x) {
    if (!(x > -0x1p52 && x < 0x1p52) || x == 0) return x;
    const double whole = (double)(int64_t)x;
    return whole > x ? whole - 1 : whole;
}

int64_t wj_truncate(wj_run *r, double x) {
    if (!(x >= -0x1p63 && x < 0x1p63)) fail_overflow(r);
    return (int64_t)x;
}

// Exact, with the sign of `y`.
static double modulo(wj_run *r, double x, double y) {
    if (!isfinite(x) || isnan(y)) return NAN;
    const double divisor = y < 0 ? -y : y;
    double rest = x < 0 ? -x : x, multiple = divisor;
    while (multiple * 2 <= rest) multiple *= 2;
    for (; rest >= divisor; multiple /= 2) {
        wj_charge(r, 1);
        if (rest >= multiple) rest -= multiple;
    }
    if (rest == 0) return y < 0 ? -0.0 : 0.0;
    return (x < 0 ? -rest : rest) + ((x < 0) != (y < 0) ? y : 0);
}

static double power(wj_run *r, double x, double y) {
    if (x == 0 && y < 0) wj_fail(r, "0.0 cannot be raised to a negative power");
    if (y != wj_floor(y) || !(y > -0x1p62 && y < 0x1p62)) {
        if (x < 0) wj_fail(r, "the power is a complex number");
        return y == 0.5 ? sqrt(x) : x == 0 || !isfinite(x + y) ? x * y : wf_pow(x, y);
    }
    double result = 1;
    for (uint64_t n = (uint64_t)(y < 0 ? -y : y); n; n /= 2, x *= x)
        if (n % 2) result *= x;
    return y < 0 ? 1 / result : result;
}

static double compute_reals(wj_run *r, wj_operator op, double x, double y) {
    if (op == WJ_ADD) return x + y;
    if (op == WJ_SUBTRACT) return x - y;
    if (op == WJ_MULTIPLY) return x * y;
    if (op == WJ_POWER) return power(r, x, y);
    if (y == 0 && op == WJ_MODULO) wj_fail(r, "float modulo");
    if (y == 0) wj_fail(r, "float %sdivision by zero", op == WJ_DIVIDE ? "" : "floor ");
    if (op == WJ_DIVIDE) return x / y;
    return op == WJ_MODULO ? modulo(r, x, y) : wj_floor((x - modulo(r, x, y)) / y + 0.5);
}

static int64_t compute_integers(wj_run *r, wj_operator op, int64_t a, int64_t b) {
    int64_t result = 1;
    if (op == WJ_POWER) {
        for (; b; b /= 2) {
            if (b % 2) result = compute_integers(r, WJ_MULTIPLY, result, a);
            if (b > 1) a = compute_integers(r, WJ_MULTIPLY, a, a);
        }
        return result;
    }
    if (op == WJ_FLOOR_DIVIDE || op == WJ_MODULO) {
        if (b == 0) wj_fail(r, "integer %smodulo by zero", op == WJ_MODULO ? "" : "division or ");
        if (b == -1) return op == WJ_MODULO ? 0 : compute_integers(r, WJ_SUBTRACT, 0, a);
        const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
        return op == WJ_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
    }
    if (op == WJ_ADD        ? __builtin_add_overflow(a, b, &result)
        : op == WJ_SUBTRACT ? __builtin_sub_overflow(a, b, &result)
                            : __builtin_mul_overflow(a, b, &result))
        fail_overflow(r);
    return result;
}

static wj_value compute_numbers(wj_run *r, wj_operator op, wj_value a, wj_value b) {
    if (wj_is_integer(a) && wj_is_integer(b)) {
        if (op == WJ_DIVIDE && b.integer == 0) wj_fail(r, "division by zero");
        if (op != WJ_DIVIDE && (op != WJ_POWER || b.integer >= 0))
            return wj_int(compute_integers(r, op, a.integer, b.integer));
    }
    return wj_float(compute_reals(r, op, wj_real(a), wj_real(b)));
}

static bool is_sequence(wj_value v) { return v.type == WJ_STRING || v.type == WJ_LIST || v.type == WJ_TUPLE; }

static wj_value add_sequences(wj_run *r, wj_value a, wj_value b) {
    const char *name = wj_type_name(a);
    if (a.type != b.type)
        wj_fail(r, "can only concatenate %s (not \"%s\") to %s", name, wj_type_name(b), name);
    if (a.type != WJ_STRING) return wj_of_list(a.type, wj_list_join(r, a.list, b.list));
    if (a.flavour != WJ_SAFE && b.flavour != WJ_SAFE)
        return wj_of_string(wj_concatenate(r, a.string, b.string));
    a.string = wj_concatenate(r, wj_escape(r, a), wj_escape(r, b));
    a.flavour = WJ_SAFE;
    return a;
}

static wj_value repeat(wj_run *r, wj_value v, wj_value count) {
    if (!wj_is_integer(count))
        wj_fail(r, "can't multiply sequence by non-int of type '%s'", wj_type_name(count));
    if (v.type == WJ_STRING) {
        wj_builder b = {0};
        wj_add_repeated(r, &b, v.string, count.integer);
        v.string = wj_built(r, &b);
        return v;
    }
    wj_list *items = wj_list_new(r);
    for (int64_t i = 0; i < count.integer && v.list->n; i++)
        for (size_t j = 0; j < v.list->n; j++) wj_push(r, items, wj_at(v.list, j));
    return wj_of_list(v.type, items);
}

wj_value wj_compute(wj_run *r, wj_operator op, wj_value a, wj_value b) {
    if (op == WJ_JOIN) return wj_of_string(wj_concatenate(r, wj_str(r, a), wj_str(r, b)));
    if (wj_is_number(a) && wj_is_number(b)) return compute_numbers(r, op, a, b);
    if (op == WJ_MODULO && a.type == WJ_STRING) {
        a.string = wj_interpolate(r, a, b);
        return a;
    }
    wj_require_defined(r, a);
    wj_require_defined(r, b);
    if (op == WJ_ADD && is_sequence(a) && (a.flavour != WJ_SAFE || b.type == WJ_STRING))
        return add_sequences(r, a, b);
    if (op == WJ_MULTIPLY && is_sequence(a)) return repeat(r, a, b);
    if (op == WJ_MULTIPLY && is_sequence(b)) return repeat(r, b, a);
    wj_fail(r, "unsupported operand type(s) for %s%s: '%s' and '%s'", wj_operator_symbol(op),
            op == WJ_POWER ? " or pow()" : "", wj_type_name(a), wj_type_name(b));
}

wj_value wj_apply_sign(wj_run *r, wj_operator op, wj_value v) {
    wj_require_defined(r, v);
    if (!wj_is_number(v))
        wj_fail(r, "bad operand type for unary %s: '%s'", wj_operator_symbol(op), wj_type_name(v));
    return compute_numbers(r, WJ_MULTIPLY, v, wj_int(op == WJ_ADD ? 1 : -1));
}
