#include "base/cpu.h"

#include "base/os.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#if defined(__x86_64__)
#include <cpuid.h>

typedef struct {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

// Zeros for a leaf that the CPU lacks.
static cpuid_leaf read_leaf(unsigned leaf, unsigned subleaf) {
    cpuid_leaf out = {0};
    __get_cpuid_count(leaf, subleaf, &out.eax, &out.ebx, &out.ecx, &out.edx);
    return out;
}

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The registers that the system saves when it switches threads. Faults without OSXSAVE.
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static unsigned x86_features(void) {
    enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xE0, SAVES_TILES = 0x60000 };
    enum { AVX_VNNI = 1 << 4, AMX_TILE = 1 << 24, AMX_INT8 = 1 << 25 }; // compilers name these differently
    const cpuid_leaf basic = read_leaf(1, 0), extended = read_leaf(7, 0);
    if (!has_all(basic.ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
    const unsigned saved = saved_registers();
    if (!has_all(saved, SAVES_YMM)) return 0;
    unsigned features = WF_CPU_FMA;

    if (!has_all(basic.ecx, bit_F16C) || !has_all(extended.ebx, bit_AVX2)) return features;
    features |= WF_CPU_AVX2;
    if (extended.eax >= 1 && has_all(read_leaf(7, 1).eax, AVX_VNNI)) features |= WF_CPU_AVX_VNNI;

    const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    if (!has_all(saved, SAVES_ZMM) || !has_all(extended.ebx, avx512)) return features;
    features |= WF_CPU_AVX512;

    if (!has_all(extended.ecx, bit_AVX512VNNI)) return features;
    features |= WF_CPU_AVX512_VNNI;
    if (has_all(saved, SAVES_TILES) && has_all(extended.edx, AMX_TILE | AMX_INT8)) features |= WF_CPU_AMX;
    return features;
}

static void describe_architecture(wf_cpu *cpu) {
    cpu->features = x86_features();
    const cpuid_leaf leaves[] = {read_leaf(0x80000002, 0), read_leaf(0x80000003, 0),
                                 read_leaf(0x80000004, 0)};
    char brand[sizeof leaves + 1] = "";
    memcpy(brand, leaves, sizeof leaves);
    for (size_t n = strlen(brand); n > 0 && brand[n - 1] == ' '; n--) brand[n - 1] = '\0';
    snprintf(cpu->name, sizeof cpu->name, "%s", brand + strspn(brand, " "));
}

#elif defined(__aarch64__)

static void describe_architecture(wf_cpu *cpu) {
    cpu->features = WF_CPU_FMA | WF_CPU_NEON | wf_os_arm_features();
}

#elif defined(__riscv_fdiv) || defined(__FP_FAST_FMAF)

static void describe_architecture(wf_cpu *cpu) { cpu->features = WF_CPU_FMA; }

#else

static void describe_architecture(wf_cpu *cpu) { cpu->features = 0; }

#endif

void wf_cpu_detect(wf_cpu *cpu) {
    *cpu = (wf_cpu){0};
    describe_architecture(cpu);
    if (!cpu->name[0]) wf_os_cpu_name(cpu->name, sizeof cpu->name, "");
    if (cpu->name[0]) return;
    struct utsname system;
    snprintf(cpu->name, sizeof cpu->name, "%.48s CPU", uname(&system) == 0 ? system.machine : "unknown");
}

int wf_cpu_request_amx(void) { return wf_os_request_amx(); }
