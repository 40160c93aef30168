#include "kernel/levels.h"

#include "base/cpu.h"
#include "base/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const wf_level LEVELS[] = {
    {"generic", NULL, 0, wf_fill_generic},
#if defined(__x86_64__)
    {"avx2", "generic", WF_CPU_AVX2, wf_fill_avx2},
    {"avx512bw", "avx2", WF_CPU_AVX2 | WF_CPU_AVX512, wf_fill_avx512bw},
    {"avxvnni", "avx2", WF_CPU_AVX2 | WF_CPU_AVX_VNNI, wf_fill_avxvnni},
    {"avx512", "avx512bw", WF_CPU_AVX2 | WF_CPU_AVX512 | WF_CPU_AVX512_VNNI, wf_fill_avx512},
    {"amx", "avx512", WF_CPU_AVX2 | WF_CPU_AVX512 | WF_CPU_AVX512_VNNI | WF_CPU_AMX, wf_fill_amx},
#elif defined(__aarch64__)
    {"neon", "generic", WF_CPU_NEON, wf_fill_neon},
    {"dotprod", "neon", WF_CPU_NEON | WF_CPU_DOTPROD, wf_fill_dotprod},
    {"i8mm", "dotprod", WF_CPU_NEON | WF_CPU_DOTPROD | WF_CPU_I8MM, wf_fill_i8mm},
#endif
};

// Those of other architectures too: asking for one of them is no typing mistake.
static const char *const ALL_NAMES[] = {"generic", "avx2", "avx512bw", "avxvnni", "avx512",
                                        "amx",     "neon", "dotprod",  "i8mm"};

const wf_level *wf_level_at(size_t index) { return index < WF_COUNT(LEVELS) ? &LEVELS[index] : NULL; }

const wf_level *wf_level_find(const char *name) {
    for (size_t i = 0; i < WF_COUNT(LEVELS); i++)
        if (strcmp(LEVELS[i].name, name) == 0) return &LEVELS[i];
    return NULL;
}

static bool runs_on(const wf_level *level, const wf_cpu *cpu) {
    if ((level->features & cpu->features) != level->features) return false;
    return !(level->features & WF_CPU_AMX) || wf_cpu_request_amx();
}

bool wf_level_runs(const wf_level *level) {
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    return runs_on(level, &cpu);
}

void wf_level_fill(wf_kernels *k, const wf_level *level) {
    if (level->base)
        wf_level_fill(k, wf_level_find(level->base));
    else
        *k = (wf_kernels){.gemv_panels = WF_DEFAULT_GEMV_PANELS};
    level->fill(k);
    k->level = level->name;
}

static weft_status refuse(const char *isa, const wf_cpu *cpu, weft_error *err) {
    char usable[128] = "";
    for (size_t i = 0, at = 0; i < WF_COUNT(LEVELS); i++)
        if (runs_on(&LEVELS[i], cpu))
            at += (size_t)snprintf(usable + at, sizeof usable - at, "%s%s", i ? ", " : "", LEVELS[i].name);
    for (size_t i = 0; i < WF_COUNT(ALL_NAMES); i++)
        if (strcmp(ALL_NAMES[i], isa) == 0)
            return wf_fail(err, WEFT_UNSUPPORTED, "this CPU cannot run the instruction set '%s'; it has: %s",
                           isa, usable);
    return wf_fail(err, WEFT_BAD_ARGUMENT, "unknown instruction set '%s'; this CPU has: %s", isa, usable);
}

// The best below `end` that has no tiles.
static const wf_level *best_below(const wf_level *end, const wf_cpu *cpu) {
    const wf_level *level = end - 1;
    while (level->features & WF_CPU_AMX || !runs_on(level, cpu)) level--;
    return level;
}

weft_status wf_kernels_init(wf_kernels *k, const char *isa, weft_error *err) {
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    const char *name = isa ? isa : getenv("WEFT_ISA");
    const wf_level *level = best_below(LEVELS + WF_COUNT(LEVELS), &cpu);
    const bool is_named = name && *name;
    if (is_named) {
        level = wf_level_find(name);
        if (!level || !runs_on(level, &cpu)) {
            const weft_status status = refuse(name, &cpu, err);
            if (!isa) wf_error_prefix(err, "WEFT_ISA");
            return status;
        }
    }
    wf_level_fill(k, level);
    k->level_is_named = is_named;
    return WEFT_OK;
}

wf_rivals wf_level_rivals(wf_kernels tables[2], const wf_kernels *k) {
    wf_rivals rivals = {0};
    const wf_level *level = wf_level_find(k->level), *tiles = wf_level_find("amx");
    if (k->level_is_named || !level->base) return rivals;
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    if (tiles && runs_on(tiles, &cpu)) {
        wf_level_fill(&tables[0], tiles);
        rivals.tiles = &tables[0];
    }
    const wf_level *lower = best_below(level, &cpu);
    if (lower->base) {
        wf_level_fill(&tables[1], lower);
        rivals.lower = &tables[1];
    }
    return rivals;
}
