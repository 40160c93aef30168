#include "tools/check/case.h"

#include "base/clock.h"
#include "base/floats.h"
#include "base/random.h"
#include "base/size.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { GUARD_BYTES = 128, HALF_ARENA = WF_ARENA_BYTES / 2 };

size_t wf_case_below(wf_case *c, size_t limit) { return (size_t)(wf_random_next(&c->random) % limit); }

size_t wf_case_size(wf_case *c, size_t most, size_t typical) {
    if (c->timing) return typical;
    if (c->simple) return c->index % most + 1;
    return c->index % 16 == 0 ? most : wf_case_below(c, most) + 1;
}

void *wf_case_memory(wf_case *c, size_t n_bytes) {
    uint8_t *start = c->arena + c->arena_used;
    const size_t n_taken = wf_round_up(n_bytes, 64) + (size_t)2 * GUARD_BYTES;
    c->arena_used += n_taken;
    assert(c->arena_used <= HALF_ARENA);
    memset(start, 0xFF, n_taken);
    return start + GUARD_BYTES;
}

static float *unaligned_floats(wf_case *c, size_t n) {
    const size_t offset = c->timing ? 0 : wf_case_below(c, 16);
    return (float *)wf_case_memory(c, (n + offset) * sizeof(float)) + offset;
}

typedef enum { TAME, WIDE, TINY, HUGE_VALUES, TIES, CONSTANT, SPECIAL, N_MOODS } mood;

static float draw(wf_case *c, mood m) {
    static const float SPECIALS[] = {0,         -0.0f,    INFINITY, -INFINITY, NAN,      0x1p-149f,
                                     0x1p-100f, 0x1p100f, 65520,    -65520.f,  0x1p-25f, 3e38f,
                                     -60.0f,    88.5f,    -88.5f,   1e5f};
    const uint64_t bits = wf_random_next(&c->random);
    const float unit = (float)(int32_t)(uint32_t)bits * 0x1p-31f;
    const uint32_t pick = (uint32_t)(bits >> 32);
    switch (m) {
    case WIDE: return unit * wf_float_from_bits((127 - 26 + pick % 44) << 23);
    case TINY: return unit * (c->index % 2 ? 0x1p-100f : 0x1p-125f) * 1.05f;
    case HUGE_VALUES: return unit * 0x1p100f * 1.05f;
    case TIES: return pick % 8 == 0 ? 127 : (float)((int)(pick / 8 % 509) - 254) / 2;
    case CONSTANT: return c->index % 2 ? 200 : -200;
    case SPECIAL: return pick % 64 == 0 ? SPECIALS[pick / 64 % WF_COUNT(SPECIALS)] : unit * 4;
    default: return unit * 4;
    }
}

// Mostly tame: one infinity can turn a whole output into NaNs, which would hide any other fault.
static mood draw_mood(wf_case *c) {
    if (c->timing || c->simple || wf_case_below(c, 3) == 0) return TAME;
    return (mood)wf_case_below(c, N_MOODS);
}

float *wf_case_floats(wf_case *c, size_t n) {
    float *x = unaligned_floats(c, n);
    const mood m = draw_mood(c);
    for (size_t i = 0; i < n; i++) x[i] = draw(c, m);
    return x;
}

float *wf_case_scaled(wf_case *c, size_t n, float factor) {
    float *x = wf_case_floats(c, n);
    for (size_t i = 0; i < n; i++) x[i] *= factor;
    return x;
}

void *wf_case_values(wf_case *c, wf_type type, size_t n) {
    if (type == WF_F32) return wf_case_floats(c, n);
    uint16_t *x = wf_case_memory(c, n * sizeof *x);
    const mood m = draw_mood(c);
    for (size_t i = 0; i < n; i++)
        x[i] = type == WF_F16 ? wf_f32_to_f16(draw(c, m)) : wf_f32_to_bf16(draw(c, m));
    return x;
}

void *wf_case_expect(wf_case *c, void *values, size_t n, size_t value_bytes) {
    assert(c->n_outputs < WF_CASE_OUTPUTS);
    c->outputs[c->n_outputs].bytes = values;
    c->outputs[c->n_outputs].n_values = n;
    c->outputs[c->n_outputs++].value_bytes = value_bytes;
    return values;
}

float *wf_case_output(wf_case *c, size_t n) {
    float *out = unaligned_floats(c, n);
    for (size_t i = 0; i < n; i++) out[i] = 12345; // not NaN, so that a missed store shows where NaN is right
    return wf_case_expect(c, out, n, sizeof *out);
}

bool wf_case_repeat(wf_case *c, double work) {
    if (!c->timing) return c->n_calls++ == 0;
    // The best of many short rounds, since whatever else the machine does can only slow one down.
    const size_t round = (size_t)(2e7 / work) + 1, n_rounds = 100;
    if (c->n_calls % round == 0) {
        const double now = wf_seconds(), rate = work * (double)round / (now - c->started) * 1e-9;
        if (c->n_calls > 0 && rate > c->best_rate) c->best_rate = rate;
        c->started = now;
    }
    return c->n_calls++ < n_rounds * round;
}

void wf_case_describe(wf_case *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(c->shape, sizeof c->shape, format, args);
    va_end(args);
}

static uint32_t bits_at(const uint8_t *bytes, size_t value_bytes, bool *is_nan) {
    uint32_t bits = 0;
    memcpy(&bits, bytes, value_bytes);
    *is_nan = value_bytes == 2 ? (bits & 0x7FFF) > 0x7C00 : (bits & 0x7FFFFFFF) > 0x7F800000;
    return bits;
}

static bool outputs_agree(const wf_case *want, const wf_case *got, char *difference, size_t size) {
    for (size_t o = 0; o < want->n_outputs; o++) {
        const uint8_t *a = want->outputs[o].bytes, *b = got->outputs[o].bytes;
        const size_t width = want->outputs[o].value_bytes, n_bytes = want->outputs[o].n_values * width;
        if (memcmp(a - GUARD_BYTES, b - GUARD_BYTES, GUARD_BYTES) != 0 ||
            memcmp(a + n_bytes, b + n_bytes, GUARD_BYTES) != 0) {
            snprintf(difference, size, "case %zu (%s): wrote outside output %zu", want->index, want->shape,
                     o);
            return false;
        }
        for (size_t at = 0; at < n_bytes; at += width) {
            bool a_is_nan, b_is_nan;
            const uint32_t a_bits = bits_at(a + at, width, &a_is_nan),
                           b_bits = bits_at(b + at, width, &b_is_nan);
            if (a_bits == b_bits || (a_is_nan && b_is_nan)) continue;
            snprintf(difference, size, "case %zu (%s): output %zu, value %zu has the bits %08x, not %08x",
                     want->index, want->shape, o, at / width, (unsigned)b_bits, (unsigned)a_bits);
            return false;
        }
    }
    return true;
}

size_t wf_compare_slot(const wf_checked_slot *slot, const wf_kernels *k, const wf_kernels *generic,
                       uint64_t seed, uint8_t *arena, char *difference, size_t difference_size) {
    difference[0] = 0;
    // The block types are many, and share most of their code.
    const size_t n_cases = wf_type_block_values(slot->type) > 1 && slot->type != WF_Q8_0 ? 39 : 120;
    for (size_t i = 0; i < n_cases; i++) {
        wf_case want = {.random = wf_random_next(&seed),
                        .index = i,
                        .simple = i < n_cases / 3,
                        .type = slot->type},
                got = want;
        want.arena = arena;
        got.arena = arena + HALF_ARENA;
        slot->trial(&want, generic);
        slot->trial(&got, k);
        if (!outputs_agree(&want, &got, difference, difference_size)) return i + 1;
    }
    return n_cases;
}

double wf_time_slot(const wf_checked_slot *slot, const wf_kernels *k, uint8_t *arena) {
    wf_case c = {.timing = true, .type = slot->type};
    c.arena = arena;
    slot->trial(&c, k);
    return c.best_rate;
}
