// Measures the limits of CPU inference on this x86 machine (AVX2 or later), and prints them as JSON:
// multiply-adds a second (prompts) and bytes read a second (generation). Run it on an idle machine.
#include "base/clock.h"
#include "base/cpu.h"
#include "base/memory.h"
#include "base/pool.h"

#include <immintrin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIALS = 3, ROUNDS = 10000000, CHAINS = 12, TILE_ROUNDS = 1000000, TILE_CHAINS = 4, PAGE = 4096 };
enum { SUSTAINED_SECONDS = 4 };
static const size_t MEMORY_BYTES = (size_t)2 << 30; // far larger than any cache

// A job that repeats `body` on twelve independent accumulators, which hide its latency.
#define VECTOR_LOOP(name, body)                                                                              \
    static void name(void *context, size_t item, size_t thread) {                                            \
        (void)context, (void)item, (void)thread;                                                             \
        size_t left = ROUNDS;                                                                                \
        __asm__ volatile("vzeroall\n.p2align 6\n1:\n.irp r,4,5,6,7,8,9,10,11,12,13,14,15\n" body             \
                         "\n.endr\ndec %0\njnz 1b\nvzeroall"                                                 \
                         : "+r"(left)                                                                        \
                         :                                                                                   \
                         : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",     \
                           "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                    \
    }

// Without VNNI, a vector of int8 products takes three instructions.
#define MADDUBS_MADD_ADD(v)                                                                                  \
    "vpmaddubsw %%" v "1,%%" v "0,%%" v "2\nvpmaddwd %%" v "2,%%" v "3,%%" v "2\n"                           \
    "vpaddd %%" v "2,%%" v "\\r,%%" v "\\r"

VECTOR_LOOP(int8_avx2, MADDUBS_MADD_ADD("ymm"))
// The usual way to keep maddubs from saturating adds a fourth.
VECTOR_LOOP(int8_avx2_sign, "vpsignb %%ymm0,%%ymm1,%%ymm2\nvpmaddubsw %%ymm2,%%ymm0,%%ymm2\n"
                            "vpmaddwd %%ymm2,%%ymm3,%%ymm2\nvpaddd %%ymm2,%%ymm\\r,%%ymm\\r")
VECTOR_LOOP(int8_avx_vnni, "%{vex%} vpdpbusd %%ymm0,%%ymm1,%%ymm\\r")
VECTOR_LOOP(int8_avx512, MADDUBS_MADD_ADD("zmm"))
VECTOR_LOOP(int8_avx512_vnni, "vpdpbusd %%zmm0,%%zmm1,%%zmm\\r")
// Weights of four bits or fewer can be summed in 16 bits.
VECTOR_LOOP(int4_avx2, "vpmaddubsw %%ymm1,%%ymm0,%%ymm2\nvpaddw %%ymm2,%%ymm\\r,%%ymm\\r")
VECTOR_LOOP(f32_avx2, "vfmadd231ps %%ymm0,%%ymm1,%%ymm\\r")
VECTOR_LOOP(f32_avx512, "vfmadd231ps %%zmm0,%%zmm1,%%zmm\\r")

static void int8_amx(void *context, size_t item, size_t thread) {
    (void)context, (void)item, (void)thread;
    _Alignas(64) uint8_t config[64] = {1};
    for (int tile = 0; tile < 8; tile++) {
        config[16 + 2 * tile] = 64;
        config[48 + tile] = 16;
    }
    __asm__ volatile("ldtilecfg (%0)" : : "r"(config) : "memory");
    for (int i = 0; i < TILE_ROUNDS; i++)
        __asm__ volatile(".irp r,0,1,2,3\ntdpbssd %%tmm6,%%tmm7,%%tmm\\r\n.endr" :::);
    __asm__ volatile("tilerelease");
}

#define VECTOR_MACS(lanes) (1.0 * ROUNDS * CHAINS * (lanes))
#define TILE_MACS (1.0 * TILE_ROUNDS * TILE_CHAINS * 16 * 16 * 64)

static const struct {
    const char *weights, *name;
    unsigned needs;
    wf_job_fn run;
    double n_macs;
} LOOPS[] = {
    {"int8", "AVX2, maddubs + madd + add", WF_CPU_AVX2, int8_avx2, VECTOR_MACS(32)},
    {"int8", "AVX2, sign + maddubs + madd + add", WF_CPU_AVX2, int8_avx2_sign, VECTOR_MACS(32)},
    {"int8", "AVX-VNNI", WF_CPU_AVX_VNNI, int8_avx_vnni, VECTOR_MACS(32)},
    {"int8", "AVX-512BW, maddubs + madd + add", WF_CPU_AVX512, int8_avx512, VECTOR_MACS(64)},
    {"int8", "AVX-512 VNNI", WF_CPU_AVX512_VNNI, int8_avx512_vnni, VECTOR_MACS(64)},
    {"int8", "AMX", WF_CPU_AMX, int8_amx, TILE_MACS},
    {"int4", "AVX2, maddubs + add", WF_CPU_AVX2, int4_avx2, VECTOR_MACS(32)},
    {"f32", "AVX2", WF_CPU_AVX2, f32_avx2, VECTOR_MACS(8)},
    {"f32", "AVX-512", WF_CPU_AVX512, f32_avx512, VECTOR_MACS(16)},
};

typedef struct {
    char *data;
    size_t thread_bytes, stream_bytes, n_streams, prefetch_bytes;
} reading;

static void fill_memory(void *context, size_t item, size_t thread) {
    (void)thread;
    const reading *r = context;
    memset(r->data + item * r->thread_bytes, 1, r->thread_bytes);
}

__attribute__((target("avx2"))) static void read_memory(void *context, size_t item, size_t thread) {
    (void)thread;
    const reading r = *(const reading *)context;
    __m256i sum = _mm256_setzero_si256();
    for (size_t at = 0; at < r.stream_bytes; at += 64)
        for (size_t s = 0; s < r.n_streams; s++) {
            const char *p = r.data + item * r.thread_bytes + s * r.stream_bytes + at;
            if (r.prefetch_bytes) __builtin_prefetch(p + r.prefetch_bytes);
            sum ^= _mm256_load_si256((const __m256i *)p) ^ _mm256_load_si256((const __m256i *)p + 1);
        }
    __asm__ volatile("" : : "x"(sum));
}

// Giga-units a second at the best trial, when each thread does `work` units.
static double best_rate(wf_pool *pool, wf_job_fn job, void *context, double work) {
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = wf_seconds();
        wf_pool_run(pool, job, context, wf_pool_threads(pool));
        best = fmin(best, wf_seconds() - start);
    }
    return 1e-9 * work * (double)wf_pool_threads(pool) / best;
}

static void print_compute(wf_pool *pool, unsigned features) {
    const char *separator = "";
    for (size_t i = 0; i < sizeof LOOPS / sizeof *LOOPS; i++) {
        if (!(features & LOOPS[i].needs)) continue;
        printf("%s\n  {\"weights\": \"%s\", \"name\": \"%s\", \"gmac_s\": %.1f}", separator, LOOPS[i].weights,
               LOOPS[i].name, best_rate(pool, LOOPS[i].run, NULL, LOOPS[i].n_macs));
        separator = ",";
    }
}

// The mean over as long as a generation test takes. On a shared machine it is well below the best trial.
static double sustained_rate(wf_pool *pool, reading r) {
    const double start = wf_seconds();
    double n_bytes = 0;
    while (wf_seconds() - start < SUSTAINED_SECONDS) {
        wf_pool_run(pool, read_memory, &r, wf_pool_threads(pool));
        n_bytes += (double)(r.stream_bytes * r.n_streams * wf_pool_threads(pool));
    }
    return 1e-9 * n_bytes / (wf_seconds() - start);
}

// Returns the fastest way of reading.
static reading print_memory(wf_pool *pool, reading r) {
    reading fastest = r;
    double top_rate = 0;
    r.thread_bytes = MEMORY_BYTES / wf_pool_threads(pool) / PAGE * PAGE;
    wf_pool_run(pool, fill_memory, &r, wf_pool_threads(pool));
    const char *separator = "";
    for (r.n_streams = 1; r.n_streams <= 8; r.n_streams *= 2)
        for (r.prefetch_bytes = 0; r.prefetch_bytes <= 6144; r.prefetch_bytes = 2 * r.prefetch_bytes + 2048) {
            r.stream_bytes = r.thread_bytes / r.n_streams / PAGE * PAGE - PAGE - 64; // staggers cache sets
            const double rate = best_rate(pool, read_memory, &r, (double)(r.stream_bytes * r.n_streams));
            printf("%s\n  {\"streams\": %zu, \"prefetch\": %zu, \"gb_s\": %.2f}", separator, r.n_streams,
                   r.prefetch_bytes, rate);
            separator = ",";
            if (rate <= top_rate) continue;
            top_rate = rate;
            fastest = r;
        }
    return fastest;
}

static int fail(const char *message, int exit_code) {
    fprintf(stderr, "weft-limits: %s\n", message);
    return exit_code;
}

int main(int argc, char **argv) {
    char *rest = NULL;
    const long n_threads = argc == 3 && strcmp(argv[1], "-t") == 0 ? strtol(argv[2], &rest, 10) : 0;
    if (argc != 1 && (n_threads < 1 || *rest)) return fail("usage: weft-limits [-t THREADS]", 2);
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    if (!(cpu.features & WF_CPU_AVX2)) return fail("this CPU lacks AVX2", 1);
    if ((cpu.features & WF_CPU_AMX) && !wf_cpu_request_amx()) cpu.features &= ~(unsigned)WF_CPU_AMX;
    wf_pool *pool;
    weft_error err;
    if (wf_pool_new(&pool, (size_t)n_threads, &err) != WEFT_OK) return fail(err.message, 1);
    char *data = wf_pages_new(MEMORY_BYTES); // huge pages, like the weights
    if (data) {
        printf("{\"cpu\": \"%s\", \"threads\": %zu, \"compute\": [", cpu.name, wf_pool_threads(pool));
        print_compute(pool, cpu.features);
        printf("\n], \"memory\": [");
        const reading fastest = print_memory(pool, (reading){.data = data});
        printf("\n], \"sustained_gb_s\": %.2f}\n", sustained_rate(pool, fastest));
    }
    wf_pages_free(data, MEMORY_BYTES);
    wf_pool_free(pool);
    return data ? 0 : fail("cannot allocate 2 GiB", 1);
}
