// The choices that are made at load, with kernels that do nothing but move a clock of our own.
#include "unit.h"

#include "base/memory.h"
#include "base/size.h"
#include "kernel/levels.h"
#include "model/network.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_size_t nanoseconds;

static double now(void) { return (double)nanoseconds * 1e-9; }
static wf_timer timer_for(double seconds) { return (wf_timer){now, now() + seconds}; }

// Races

typedef struct {
    size_t times[3][3]; // of each candidate's runs, in microseconds
    size_t n_runs[3];
} script;

static void run_scripted(void *context, size_t candidate) {
    script *s = context;
    nanoseconds += 1000 * s->times[candidate][s->n_runs[candidate]++];
}

static size_t winner(script s, double budget) {
    const wf_timer timer = timer_for(budget);
    return wf_race_winner(&(wf_race){run_scripted, &s, 3, 3, 0.9, false}, &timer);
}

#define TIMES(...) ((script){.times = {__VA_ARGS__}})

static void only_a_clear_lead_wins(void **state) {
    (void)state;
    assert_int_equal(winner(TIMES({100, 100, 100}, {80, 80, 80}, {70, 70, 70}), 1), 2);
    assert_int_equal(winner(TIMES({100, 100, 100}, {70, 70, 70}, {80, 80, 80}), 1), 1);
    assert_int_equal(winner(TIMES({100, 100, 100}, {91, 91, 91}, {200, 200, 200}), 1), 0);
}

static void noise_picks_no_slower_candidate(void **state) {
    (void)state;
    assert_int_equal(winner(TIMES({900, 100, 900}, {120, 120, 120}, {130, 130, 130}), 1), 0);
    assert_int_equal(winner(TIMES({100, 100, 100}, {120, 10, 120}, {10, 130, 130}), 1), 0);
    assert_int_equal(winner(TIMES({100, 100, 100}, {900, 50, 50}, {130, 130, 130}), 1), 1);
}

static void a_race_that_is_cut_short_keeps_the_default(void **state) {
    (void)state;
    const size_t start = nanoseconds;
    assert_int_equal(winner(TIMES({100, 100, 100}, {50, 50, 50}, {50, 50, 50}), 300e-6), 0);
    assert_int_equal(nanoseconds - start, 400000); // two rounds
}

// Products

// Nanoseconds. The table's own kernels take 1,000 for each token.
static size_t tile_start, tile_token, lower_token, lower_gemv;

static void own_product(const wf_product *p) { nanoseconds += 1000 * p->n_tokens; }
static void tile_product(const wf_product *p) { nanoseconds += tile_start + tile_token * p->n_tokens; }
static void lower_product(const wf_product *p) {
    nanoseconds += p->n_tokens == 1 ? lower_gemv : lower_token * p->n_tokens;
}

typedef struct {
    wf_kernels k, tiles, lower;
    wf_matmul own[WF_TYPE_LIMIT], others[WF_TYPE_LIMIT];
} tables;

// Q4_K and Q6_K are common, and Q8_0 is rare.
static const tables *tune(double budget) {
    static tables t;
    wf_level_fill(&t.k, wf_level_at(0));
    t.lower = t.k;
    t.tiles = (wf_kernels){.level = "tiles"};
    for (size_t i = 0; i < WF_TYPE_LIMIT; i++) {
        if (!t.k.matmul[i]) continue;
        t.own[i] = t.others[i] = *t.k.matmul[i];
        t.own[i].gemv.run = t.own[i].gemm.run = own_product;
        t.others[i].gemv.run = t.others[i].gemm.run = lower_product;
        t.k.matmul[i] = &t.own[i];
        t.lower.matmul[i] = &t.others[i];
        t.tiles.tile_gemm[i].gemm.run = tile_product;
    }
    size_t n_weights[WF_TYPE_LIMIT] = {[WF_Q8_0] = 1 << 20, [WF_Q4_K] = 1 << 26, [WF_Q6_K] = 1 << 28};
    const wf_timer timer = timer_for(budget);
    assert_int_equal(wf_tune_products(&t.k, n_weights, (wf_rivals){&t.tiles, &t.lower}, &timer, NULL),
                     WEFT_OK);
    return &t;
}

static bool uses_tiles(const tables *t, wf_type type, size_t n_tokens) {
    return wf_gemm_for(t->k.matmul[type], &t->k.tile_gemm[type], n_tokens).run == tile_product;
}

static void tiles_are_used_from_where_they_lead(void **state) {
    (void)state;
    tile_start = 6000, tile_token = 250, lower_token = lower_gemv = 2000; // level at 8 tokens
    const tables *t = tune(1);
    assert_string_equal(t->k.level, "tiles");
    assert_true(uses_tiles(t, WF_Q4_K, 12) && uses_tiles(t, WF_Q6_K, WF_BLOCK_TOKENS));
    assert_false(uses_tiles(t, WF_Q4_K, 11) || uses_tiles(t, WF_Q8_0, WF_BLOCK_TOKENS));

    tile_start = 0, tile_token = 950;
    t = tune(1);
    assert_string_equal(t->k.level, "generic");
    assert_false(uses_tiles(t, WF_Q4_K, WF_BLOCK_TOKENS));
    assert_ptr_equal(t->k.matmul[WF_Q4_K], &t->own[WF_Q4_K]);
}

static void the_commonest_type_gets_the_time(void **state) {
    (void)state;
    tile_start = 0, tile_token = 250;
    const double start = now();
    const tables *t = tune(0.001);
    assert_true(now() - start < 0.0011);
    assert_true(uses_tiles(t, WF_Q6_K, WF_BLOCK_TOKENS));
    assert_false(uses_tiles(t, WF_Q4_K, WF_BLOCK_TOKENS));
}

static void a_lower_level_must_not_slow_generation(void **state) {
    (void)state;
    tile_token = 2000, lower_token = 700, lower_gemv = 1000;
    const tables *t = tune(1);
    assert_ptr_equal(t->k.matmul[WF_Q4_K], &t->others[WF_Q4_K]);
    assert_ptr_equal(t->k.matmul[WF_Q8_0], &t->own[WF_Q8_0]);
    lower_gemv = 1100;
    t = tune(1);
    assert_ptr_equal(t->k.matmul[WF_Q4_K], &t->own[WF_Q4_K]);
}

static void a_named_level_has_no_rivals(void **state) {
    (void)state;
    wf_kernels k, rival_tables[2];
    for (size_t i = 0; wf_level_at(i); i++) {
        if (wf_kernels_init(&k, wf_level_at(i)->name, NULL) != WEFT_OK) continue;
        const wf_rivals rivals = wf_level_rivals(rival_tables, &k);
        assert_true(!rivals.tiles && !rivals.lower);
    }
    unsetenv("WEFT_ISA");
    assert_int_equal(wf_kernels_init(&k, NULL, NULL), WEFT_OK);
    assert_null(k.tile_gemm[WF_Q8_0].gemm.run);
    const wf_level *amx = wf_level_find("amx");
    assert_int_equal(wf_level_rivals(rival_tables, &k).tiles != NULL, amx && wf_level_runs(amx));
}

// The real kernels, on the trial's own operands. Which wins is not asserted.
static void every_type_can_be_timed(void **state) {
    (void)state;
    wf_kernels k, generic;
    assert_int_equal(wf_kernels_init(&k, NULL, NULL), WEFT_OK);
    if (!wf_level_find(k.level)->base) skip();
    wf_level_fill(&generic, wf_level_at(0));
    wf_matmul idle[WF_TYPE_LIMIT];
    size_t n_weights[WF_TYPE_LIMIT] = {0};
    for (size_t i = 0; i < WF_TYPE_LIMIT; i++) {
        if (!k.matmul[i]) continue;
        idle[i] = *generic.matmul[i];
        idle[i].gemm.run = own_product;
        generic.matmul[i] = &idle[i];
        n_weights[i] = 1 << 30;
    }
    const wf_kernels before = k;
    const wf_timer timer = timer_for(1);
    assert_int_equal(wf_tune_products(&k, n_weights, (wf_rivals){.lower = &generic}, &timer, NULL), WEFT_OK);
    assert_memory_equal(k.matmul, before.matmul, sizeof k.matmul); // they take no time on this clock
}

// Streams

enum { WIDTH = 1024, PANEL_BYTES = WF_PANEL_ROWS * WIDTH * 4, MOST_PANELS = 2048, N_EXPERTS = 4 };

static size_t fastest_streams;
static const uint8_t *weights;
static atomic_uint n_reads[MOST_PANELS];

static void read_panels(const wf_product *p) {
    nanoseconds += p->n_panels * (p->n_panels == fastest_streams ? 800 : 1000);
    for (size_t i = 0; i < p->n_panels; i++)
        n_reads[((const uint8_t *)p->panels[i] - weights) / PANEL_BYTES]++;
}

// A tensor of experts, whose last `n_panels` this rank holds, half on each of two nodes.
static size_t choose_streams(size_t n_panels) {
    wf_network net = {.shape.width = WIDTH, .nodes = {.count = 2, .core_ends = {1, 2}}};
    wf_level_fill(&net.kernels, wf_level_at(0));
    wf_matmul kernel = *net.kernels.matmul[WF_F32];
    kernel.gemv.run = read_panels;
    const wf_tensor tensor = {.type = WF_F32, .n_cols = WIDTH};
    const size_t n_bytes = n_panels * PANEL_BYTES, each = n_panels / N_EXPERTS / 2;
    uint8_t *memory = wf_pages_new(n_bytes);
    assert_non_null(weights = memory);
    wf_matrix experts[N_EXPERTS];
    wf_slice slices[N_EXPERTS][2];
    for (size_t i = 0; i < N_EXPERTS; i++) {
        for (size_t node = 0; node < 2; node++) {
            net.packed[node] = (wf_allocation){memory + node * n_bytes / 2, n_bytes / 2};
            slices[i][node] = (wf_slice){(node + 2) * each, (node + 3) * each,
                                         net.packed[node].memory + i * each * PANEL_BYTES};
        }
        experts[i] = (wf_matrix){.tensor = &tensor,
                                 .first_row = i * 4 * each * WF_PANEL_ROWS,
                                 .n_siblings = N_EXPERTS,
                                 .kernel = &kernel,
                                 .slices = slices[i],
                                 .n_panels = 4 * each,
                                 .panel_bytes = PANEL_BYTES,
                                 .next = net.matrices};
        net.matrices = &experts[i];
    }
    for (size_t i = 0; i < MOST_PANELS; i++) n_reads[i] = 0;
    wf_pool *pool;
    assert_int_equal(wf_pool_new(&pool, 2, NULL), WEFT_OK);
    const wf_timer timer = timer_for(1);
    assert_int_equal(wf_network_choose_streams(&net, pool, &timer, NULL), WEFT_OK);
    wf_pool_free(pool);
    wf_pages_free(memory, n_bytes);
    return net.kernels.gemv_panels;
}

static void streams_are_timed_on_weights_that_no_run_has_read(void **state) {
    (void)state;
    for (fastest_streams = 1; fastest_streams <= WF_GEMV_PANELS; fastest_streams *= 2) {
        assert_int_equal(choose_streams(MOST_PANELS), fastest_streams);
        for (size_t i = 0; i < MOST_PANELS; i++) assert_true(n_reads[i] <= 1);
    }
    assert_int_equal(choose_streams(MOST_PANELS), WF_DEFAULT_GEMV_PANELS); // none is faster
    fastest_streams = 1;
    assert_int_equal(choose_streams(MOST_PANELS / 4), 1); // too few, so they are read again
}

static void a_small_model_is_not_timed(void **state) {
    (void)state;
    fastest_streams = 1;
    const double start = now();
    assert_int_equal(choose_streams(256), WF_DEFAULT_GEMV_PANELS);
    assert_true(now() == start);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_clear_lead_wins),
        cmocka_unit_test(noise_picks_no_slower_candidate),
        cmocka_unit_test(a_race_that_is_cut_short_keeps_the_default),
        cmocka_unit_test(tiles_are_used_from_where_they_lead),
        cmocka_unit_test(the_commonest_type_gets_the_time),
        cmocka_unit_test(a_lower_level_must_not_slow_generation),
        cmocka_unit_test(every_type_can_be_timed),
        cmocka_unit_test(a_named_level_has_no_rivals),
        cmocka_unit_test(streams_are_timed_on_weights_that_no_run_has_read),
        cmocka_unit_test(a_small_model_is_not_timed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
