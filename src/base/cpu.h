// What the CPU and the operating system let this process run.
#pragma once

// Each flag covers every instruction that its level's kernels use, and the system's support for them.
enum {
    WF_CPU_FMA = 1 << 0,      // a fused multiply-add in hardware; without it generic C is very slow
    WF_CPU_AVX2 = 1 << 1,     // with FMA and F16C
    WF_CPU_AVX_VNNI = 1 << 2, // the 256-bit, VEX form
    WF_CPU_AVX512 = 1 << 3,   // F, BW, DQ and VL
    WF_CPU_AVX512_VNNI = 1 << 4,
    WF_CPU_AMX = 1 << 5, // TILE and INT8; the system may still refuse, see wf_cpu_request_amx
    WF_CPU_NEON = 1 << 6,
    WF_CPU_DOTPROD = 1 << 7,
    WF_CPU_I8MM = 1 << 8,
};

typedef struct {
    unsigned features;
    char name[64];
} wf_cpu;

void wf_cpu_detect(wf_cpu *cpu);
// Asks the system for the tile registers, for the whole process. Returns 0 if it refuses.
int wf_cpu_request_amx(void);
