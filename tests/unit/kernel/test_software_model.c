// The levels above AVX2, built against the software model, so that every kernel is checked on every machine.
#include "unit.h"

#include "base/memory.h"
#include "kernel/levels.h"
#include "tools/check_case.h"

extern size_t model_n_tile_products;

static void compare_own_slots(const wf_checked_slot *(*slot_at)(size_t), const wf_level *level,
                              size_t *n_compared) {
    wf_kernels k, base, generic;
    wf_level_fill(&k, level);
    wf_level_fill(&base, wf_level_find(level->base));
    wf_level_fill(&generic, wf_level_at(0));
    uint8_t *arena = wf_pages_new(WF_ARENA_BYTES);
    assert_non_null(arena);
    for (size_t i = 0; slot_at(i); i++) {
        const wf_checked_slot *slot = slot_at(i);
        if (strcmp(slot->kernel(&k, slot->type), slot->kernel(&base, slot->type)) == 0) continue;
        char difference[256];
        wf_compare_slot(slot, &k, &generic, 1, arena, difference, sizeof difference);
        if (difference[0]) fail_msg("%s: %s", slot->kernel(&k, slot->type), difference);
        ++*n_compared;
    }
    wf_pages_free(arena, WF_ARENA_BYTES);
}

static void level_equals_generic(void **state) {
    if (!wf_level_runs(wf_level_find("avx2"))) skip();
    const wf_level *level = wf_level_find(*state);
    size_t n_compared = 0;
    model_n_tile_products = 0;
    compare_own_slots(wf_product_slot, level, &n_compared);
    compare_own_slots(wf_op_slot, level, &n_compared);
    assert_true(n_compared > 0);
    assert_int_equal(model_n_tile_products > 0, strcmp(level->name, "amx") == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"avxvnni", level_equals_generic, NULL, NULL, "avxvnni"},
        {"avx512bw", level_equals_generic, NULL, NULL, "avx512bw"},
        {"avx512", level_equals_generic, NULL, NULL, "avx512"},
        {"amx", level_equals_generic, NULL, NULL, "amx"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
