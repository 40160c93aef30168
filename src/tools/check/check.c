#include "tools/check/check.h"

#include "base/float_mode.h"
#include "base/memory.h"
#include "kernel/levels.h"
#include "tools/check/case.h"

#include <string.h>

typedef struct {
    const wf_check_options *options;
    uint8_t *arena;
    size_t n_matches;
    bool has_ended;
} checker;

static void check_slot(checker *c, const wf_checked_slot *slot, const wf_kernels *k, const wf_kernels *base) {
    const wf_check_options *o = c->options;
    if (c->has_ended) return;
    const char *kernel = slot->kernel(k, slot->type);
    if (o->filter && !strstr(slot->name, o->filter) && !strstr(kernel, o->filter)) return;
    c->n_matches++;
    // An inherited kernel is checked at the level that brings it, unless that level was not asked for.
    if (!o->isa && strcmp(kernel, slot->kernel(base, slot->type)) == 0) return;
    wf_kernels generic;
    wf_level_fill(&generic, wf_level_at(0));
    char difference[256];
    wf_check_result result = {
        .level = k->level, .slot = slot->name, .kernel = kernel, .detail = difference, .unit = slot->unit};
    if (strcmp(k->level, generic.level) == 0) {
        result.detail = "it is the reference";
        result.outcome = WF_CHECK_SKIPPED;
    } else {
        result.n_cases = wf_compare_slot(slot, k, &generic, o->seed, c->arena, difference, sizeof difference);
        result.outcome = difference[0] ? WF_CHECK_FAILED : WF_CHECK_PASSED;
    }
    if (o->bench && result.outcome != WF_CHECK_FAILED) result.rate = wf_time_slot(slot, k, c->arena);
    c->has_ended = !o->report(o->user, &result);
}

static void check_level(checker *c, const wf_level *level) {
    if (!wf_level_runs(level)) {
        c->has_ended = !c->options->report(c->options->user, &(wf_check_result){.level = level->name,
                                                                                .slot = "*",
                                                                                .kernel = "",
                                                                                .outcome = WF_CHECK_SKIPPED,
                                                                                .detail = "this CPU lacks it",
                                                                                .unit = ""});
        return;
    }
    wf_kernels k, base;
    wf_level_fill(&k, level);
    wf_level_fill(&base, level->base ? wf_level_find(level->base) : level);
    for (size_t i = 0; wf_product_slot(i); i++) check_slot(c, wf_product_slot(i), &k, &base);
    for (size_t i = 0; wf_op_slot(i); i++) check_slot(c, wf_op_slot(i), &k, &base);
}

weft_status wf_check(const wf_check_options *options, weft_error *err) {
    wf_kernels chosen = {.level = ""};
    if (options->isa) WF_TRY(wf_kernels_init(&chosen, options->isa, err));
    checker c = {.options = options, .arena = wf_pages_new(WF_ARENA_BYTES)};
    if (!c.arena) return wf_fail_memory(err, "checking kernels");
    wf_float_mode mode;
    wf_float_mode_enter(&mode);
    for (size_t i = 0; wf_level_at(i) && !c.has_ended; i++)
        if (!options->isa || strcmp(chosen.level, wf_level_at(i)->name) == 0) check_level(&c, wf_level_at(i));
    wf_float_mode_leave(&mode);
    wf_pages_free(c.arena, WF_ARENA_BYTES);
    if (options->filter && c.n_matches == 0 && !c.has_ended)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "no slot or kernel has '%s' in its name; try 'gemm' or 'norm'",
                       options->filter);
    return WEFT_OK;
}
