#include "unit.h"

#include "base/cpu.h"

static void the_cpu_is_described(void **state) {
    (void)state;
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    assert_true(cpu.name[0] != '\0' && cpu.name[0] != ' ');
    if (!(cpu.features & WF_CPU_AMX)) assert_false(wf_cpu_request_amx());
}

// The compiler's runtime has a detector of its own.
static void features_agree_with_the_compiler(void **state) {
    (void)state;
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
#if defined(__x86_64__)
    const bool fma = __builtin_cpu_supports("fma"), avx2 = fma && __builtin_cpu_supports("avx2");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    const bool vnni = avx512 && __builtin_cpu_supports("avx512vnni");
    assert_int_equal(cpu.features & ~(unsigned)(WF_CPU_AVX_VNNI | WF_CPU_AMX),
                     fma * WF_CPU_FMA | avx2 * WF_CPU_AVX2 | avx512 * WF_CPU_AVX512 |
                         vnni * WF_CPU_AVX512_VNNI);
#elif defined(__aarch64__)
    assert_int_equal(cpu.features & ~(unsigned)(WF_CPU_DOTPROD | WF_CPU_I8MM), WF_CPU_FMA | WF_CPU_NEON);
#elif defined(__riscv_fdiv)
    assert_int_equal(cpu.features, WF_CPU_FMA);
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_is_described),
        cmocka_unit_test(features_agree_with_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
