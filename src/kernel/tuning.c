#include "kernel/tuning.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/size.h"

#include <math.h>

size_t wf_race_winner(const wf_race *race, const wf_timer *timer) {
    double best[WF_MAX_CANDIDATES], second[WF_MAX_CANDIDATES];
    for (size_t i = 0; i < WF_MAX_CANDIDATES; i++) best[i] = second[i] = INFINITY;
    size_t round = 0;
    for (; round < race->n_rounds && timer->now() < timer->deadline; round++)
        for (size_t turn = 0; turn < race->n_candidates; turn++) {
            const size_t i = (round + turn) % race->n_candidates;
            if (race->warms_up) race->run(race->context, i);
            const double start = timer->now();
            race->run(race->context, i);
            const double seconds = timer->now() - start;
            if (seconds < second[i]) second[i] = seconds < best[i] ? best[i] : seconds;
            if (seconds < best[i]) best[i] = seconds;
        }
    size_t winner = 0;
    double bar = best[0] * race->share;
    for (size_t i = 1; round >= WF_LEAST_ROUNDS && i < race->n_candidates; i++)
        if (second[i] < bar) bar = second[winner = i];
    return winner;
}

enum { LEAST_WEIGHTS = 4 << 20, TRIAL_COLS = 1024, LEVEL_TOKENS = 48 };

static const double CLEAR_LEAD = 0.9, NO_LOSS = 1.02;

// One product's operands, in the layout of one table.
typedef struct {
    _Alignas(64) uint8_t panel[WF_PANEL_ROWS * TRIAL_COLS * sizeof(float)];
    _Alignas(64) uint8_t input[WF_BLOCK_TOKENS * TRIAL_COLS * sizeof(float)];
    const wf_matmul *matmul;
} operands;

typedef struct {
    operands sides[2];
    _Alignas(64) float out[WF_GEMM_PANELS * WF_BLOCK_TOKENS * WF_PANEL_ROWS];
    float x[TRIAL_COLS];
    uint64_t rows[WF_PANEL_ROWS * TRIAL_COLS * sizeof(float) / sizeof(uint64_t)];
    wf_product products[2];
    wf_product_fn *kernels[2];
} trial;

// As a scale or a float of any type, these bytes are neither denormal nor infinite.
static void draw(trial *t, wf_type type) {
    uint64_t random = 1;
    for (size_t i = 0; i < WF_PANEL_ROWS * wf_type_bytes(type, TRIAL_COLS) / sizeof *t->rows; i++)
        t->rows[i] = (wf_random_next(&random) & 0x1F1F1F1F1F1F1F1F) | 0x2020202020202020;
    // As in a model, a few activations are much larger than the rest.
    for (size_t i = 0; i < TRIAL_COLS; i++)
        t->x[i] = (float)((int)(wf_random_next(&random) % 255) - 127) * (i % WF_GROUP ? 0.25f : 1);
}

static void pack(operands *o, const trial *t, const wf_matmul *matmul) {
    o->matmul = matmul;
    matmul->pack.run(o->panel, t->rows, WF_PANEL_ROWS, TRIAL_COLS);
}

static wf_product prepare(operands *o, trial *t, size_t n_tokens) {
    for (size_t i = 0; i < n_tokens; i++)
        o->matmul->input->prepare.run(o->input, i, n_tokens, t->x, TRIAL_COLS);
    return (wf_product){.out = t->out,
                        .panels = {o->panel, o->panel},
                        .input = o->input,
                        .n_panels = WF_GEMM_PANELS,
                        .n_tokens = n_tokens,
                        .n_cols = TRIAL_COLS};
}

static void run_product(void *context, size_t candidate) {
    const trial *t = context;
    t->kernels[candidate](&t->products[candidate]);
}

// Wide units sleep when they are not used, and run slowly while they wake.
static bool rival_wins(trial *t, wf_product_fn *own, wf_product_fn *rival, double share,
                       const wf_timer *timer) {
    t->kernels[0] = own;
    t->kernels[1] = rival;
    return wf_race_winner(&(wf_race){run_product, t, 2, WF_LEAST_ROUNDS, share, true}, timer) == 1;
}

// The count of tokens from which the tiles lead, or 0. 17 and 33 are the worst for tiles of 16.
static size_t find_lead(trial *t, wf_product_fn *tiles, const wf_timer *timer) {
    static const size_t COUNTS[] = {WF_BLOCK_TOKENS, 33, 17, 12, 8, 4};
    size_t from = 0;
    for (size_t i = 0; i < WF_COUNT(COUNTS); from = COUNTS[i++]) {
        t->products[0] = t->products[1] = prepare(&t->sides[0], t, COUNTS[i]);
        if (!rival_wins(t, t->sides[0].matmul->gemm.run, tiles, CLEAR_LEAD, timer)) break;
    }
    return from;
}

// A layout serves both prompts and generation, so it must gain in one and not lose in the other.
static bool is_better(trial *t, const wf_matmul *rival, const wf_timer *timer) {
    const wf_matmul *own = t->sides[0].matmul;
    pack(&t->sides[1], t, rival);
    for (size_t i = 0; i < 2; i++) t->products[i] = prepare(&t->sides[i], t, LEVEL_TOKENS);
    if (!rival_wins(t, own->gemm.run, rival->gemm.run, CLEAR_LEAD, timer)) return false;
    for (size_t i = 0; i < 2; i++) t->products[i] = prepare(&t->sides[i], t, 1);
    return rival_wins(t, own->gemv.run, rival->gemv.run, NO_LOSS, timer);
}

static weft_status tune_type(wf_kernels *k, wf_type type, wf_rivals rivals, const wf_timer *timer,
                             weft_error *err) {
    wf_product_fn *tiles = rivals.tiles ? rivals.tiles->tile_gemm[type].gemm.run : NULL;
    const wf_matmul *own = k->matmul[type], *lower = rivals.lower ? rivals.lower->matmul[type] : own;
    if (!tiles && lower == own) return WEFT_OK;
    trial *t = wf_pages_new(sizeof *t);
    if (!t) return wf_fail_memory(err, "timing the kernels");
    draw(t, type);
    pack(&t->sides[0], t, own);
    const size_t from = tiles ? find_lead(t, tiles, timer) : 0;
    if (from) {
        k->tile_gemm[type] = (wf_tile_gemm){rivals.tiles->tile_gemm[type].gemm, from};
        k->level = rivals.tiles->level;
    } else if (lower != own && is_better(t, lower, timer)) {
        k->matmul[type] = lower;
    }
    wf_pages_free(t, sizeof *t);
    return WEFT_OK;
}

wf_type wf_commonest_type(const size_t totals[WF_TYPE_LIMIT]) {
    size_t type = 0;
    for (size_t i = 1; i < WF_TYPE_LIMIT; i++)
        if (totals[i] > totals[type]) type = i;
    return (wf_type)type;
}

weft_status wf_tune_products(wf_kernels *k, size_t n_weights[WF_TYPE_LIMIT], wf_rivals rivals,
                             const wf_timer *timer, weft_error *err) {
    for (;;) {
        const wf_type type = wf_commonest_type(n_weights);
        if (n_weights[type] < LEAST_WEIGHTS || timer->now() >= timer->deadline) return WEFT_OK;
        WF_TRY(tune_type(k, type, rivals, timer, err));
        n_weights[type] = 0;
    }
}
