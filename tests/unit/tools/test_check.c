// The checker must catch the faults that kernels really have.
#include "unit.h"

#include "base/memory.h"
#include "kernel/levels.h"
#include "tools/check/case.h"

#include <math.h>

static void rope_with(float *out, const float *x, const float *cosines, const float *sines, size_t n,
                      bool fused) {
    for (size_t i = 0; i < n; i += 2) {
        const float pair[2] = {x[i], x[i + 1]};
        for (size_t j = 0; j < 2; j++) {
            const float kept = pair[j] * cosines[i + j];
            out[i + j] = fused ? fmaf(pair[1 - j], sines[i + j], kept) : pair[1 - j] * sines[i + j] + kept;
        }
    }
}

#define ROPE(name, ...)                                                                                      \
    static void name(float *out, const float *x, const float *c, const float *s, size_t n) { __VA_ARGS__; }

ROPE(sound, rope_with(out, x, c, s, n, true))
ROPE(unfused, rope_with(out, x, c, s, n, false))
ROPE(dropped_tail, rope_with(out, x, c, s, n > 16 ? n / 16 * 16 : n, true))
ROPE(overrun, sound(out, x, c, s, n); out[n] = 0)
ROPE(swapped_lane, sound(out, x, c, s, n); if (n > 7) out[7] = out[6])
ROPE(flushed_denormal, sound(out, x, c, s, n);
     for (size_t i = 0; i < n; i++) out[i] = fpclassify(out[i]) == FP_SUBNORMAL ? 0 : out[i])
ROPE(lost_nan, sound(out, x, c, s, n); for (size_t i = 0; i < n; i++) out[i] = isnan(out[i]) ? 0 : out[i])

static const char *difference_of(wf_rope_fn *rope) {
    static char difference[256];
    wf_kernels generic, k;
    wf_level_fill(&generic, wf_level_at(0));
    wf_vector_ops ops = *generic.ops;
    ops.rope.run = rope;
    k = generic;
    k.ops = &ops;
    size_t i = 0;
    while (strcmp(wf_op_slot(i)->name, "rope") != 0) i++;
    uint8_t *arena = wf_pages_new(WF_ARENA_BYTES);
    assert_non_null(arena);
    wf_compare_slot(wf_op_slot(i), &k, &generic, 7, arena, difference, sizeof difference);
    wf_pages_free(arena, WF_ARENA_BYTES);
    return difference;
}

static void a_sound_kernel_passes(void **state) {
    (void)state;
    assert_string_equal(difference_of(sound), "");
}

static void faults_are_found(void **state) {
    (void)state;
    assert_non_null(strstr(difference_of(unfused), "has the bits"));
    assert_non_null(strstr(difference_of(dropped_tail), "value 16 "));
    assert_non_null(strstr(difference_of(swapped_lane), "value 7 "));
    assert_non_null(strstr(difference_of(overrun), "wrote outside"));
    assert_non_null(strstr(difference_of(flushed_denormal), "has the bits 00000000"));
    assert_non_null(strstr(difference_of(lost_nan), "has the bits 00000000"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_sound_kernel_passes),
                                       cmocka_unit_test(faults_are_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
