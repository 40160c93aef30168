// The levels above AVX2, built against the software model, so that every kernel is checked on every machine.
#include "unit.h"

#include "base/memory.h"
#include "base/size.h"
#include "kernel/levels.h"
#include "tools/check/case.h"

#include <sys/mman.h>

extern size_t model_n_tile_products;
bool model_tiles_are_released(void);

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
    assert_true(model_tiles_are_released());
    if (model_n_tile_products) assert_int_equal(n_compared, 20); // a gemm for each quantised type
}

enum { N_COLS = 512, INPUT_ROOM = 1 << 20, N_OUT = WF_GEMM_PANELS * WF_BLOCK_TOKENS * WF_PANEL_ROWS };

// The input ends where `end` is.
static void multiply(float *out, const wf_kernels *k, wf_type type, size_t n_tokens, uint8_t *end) {
    static _Alignas(64) uint8_t rows[WF_PANEL_ROWS * N_COLS * 2], panel[sizeof rows];
    const wf_matmul *m = k->matmul[type];
    for (size_t i = 0; i < sizeof rows; i++) rows[i] = (uint8_t)(i * i / 7 % 61);
    m->pack.run(panel, rows, WF_PANEL_ROWS, N_COLS);
    uint8_t *input = end - n_tokens * (N_COLS / WF_GROUP) * m->input->group_bytes;
    for (size_t t = 0; t < n_tokens; t++) {
        float x[N_COLS];
        for (size_t i = 0; i < N_COLS; i++) x[i] = (float)((i + 1) * (t + 3) % 251) - 125;
        m->input->prepare.run(input, t, n_tokens, x, N_COLS);
    }
    memset(out, 0xFF, N_OUT * sizeof *out);
    wf_gemm_for(m, &k->tile_gemm[type], n_tokens)
        .run(&(wf_product){out, {panel, panel}, input, WF_GEMM_PANELS, n_tokens, N_COLS, NULL, 0});
}

// An expert may get any number. A tile that reached past the last token would meet a closed page.
static void tiles_take_any_count_of_tokens(void **state) {
    (void)state;
    if (!wf_level_runs(wf_level_find("avx2"))) skip();
    static const wf_type TYPES[] = {WF_Q8_0, WF_Q4_K, WF_Q5_1, WF_Q6_K, WF_Q2_K};
    static _Alignas(64) float got[N_OUT], want[N_OUT];
    wf_kernels k, generic;
    wf_level_fill(&k, wf_level_find("amx"));
    wf_level_fill(&generic, wf_level_at(0));
    uint8_t *room = wf_pages_new((size_t)2 * INPUT_ROOM);
    assert_non_null(room);
    assert_int_equal(mprotect(room + INPUT_ROOM, INPUT_ROOM, PROT_NONE), 0);
    for (size_t n_tokens = 2; n_tokens <= WF_BLOCK_TOKENS; n_tokens++) {
        const wf_type type = TYPES[n_tokens % WF_COUNT(TYPES)];
        model_n_tile_products = 0;
        multiply(got, &k, type, n_tokens, room + INPUT_ROOM);
        multiply(want, &generic, type, n_tokens, room + INPUT_ROOM);
        assert_true(model_n_tile_products > 0);
        assert_memory_equal(got, want, sizeof got);
    }
    wf_pages_free(room, (size_t)2 * INPUT_ROOM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"avxvnni", level_equals_generic, NULL, NULL, "avxvnni"},
        {"avx512bw", level_equals_generic, NULL, NULL, "avx512bw"},
        {"avx512", level_equals_generic, NULL, NULL, "avx512"},
        {"amx", level_equals_generic, NULL, NULL, "amx"},
        cmocka_unit_test(tiles_take_any_count_of_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
