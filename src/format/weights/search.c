// A sweep fits each run of weights from many starting points. A block of 32 takes its best fit. A block of
// 256 can only store steps and minimums that are small multiples of its two scales, so it keeps all the fits,
// and picks the scales under which some fit of every run survives rounding best.

#include "base/floats.h"
#include "base/size.h"
#include "format/weights/codebooks.h"
#include "format/weights/fit.h"

#include <math.h>
#include <string.h>

typedef struct {
    float first, last;
    size_t count;
} sweep;

typedef struct {
    size_t run_values;
    float lowest, highest; // quants
    // Without minimums, where the largest weight lands: among the negative quants, and among the positive
    // ones. With them, how far the least weight lands below the lowest quant, and the greatest above the
    // highest.
    sweep below, above;
    float lowest_sub, highest_sub; // sub-scales and sub-minimums
    sweep widest_sub;              // where the largest of them lands
    const int8_t *table;
} recipe;

// clang-format off
static const recipe recipes[WF_TYPE_LIMIT] = {
    [WF_Q4_0] = {32, -8, 7, .below = {-6.6F, -9.6F, 13}, {6.4F, 8.2F, 7}},
    [WF_Q5_0] = {32, -16, 15, .below = {-13.4F, -17.4F, 14}, {13.4F, 15.8F, 8}},
    [WF_Q4_1] = {32, 0, 15, .below = {-0.6F, 0.9F, 6}, {-0.6F, 0.9F, 6}},
    [WF_Q5_1] = {32, 0, 31, .below = {-0.9F, 0.6F, 6}, {-0.9F, 0.6F, 6}},
    [WF_IQ4_NL] = {32, -127, 113, .below = {-98, -152, 10}, {92, 140, 9}, .table = wf_iq4_values},
    [WF_IQ4_XS] = {32, -127, 113, .below = {-98, -152, 10}, {92, 140, 9}, -32, 31, {-33, -26, 16}, wf_iq4_values},
    [WF_Q2_K] = {16, 0, 3, .below = {-0.2F, 0.7F, 4}, {-0.2F, 0.7F, 4}, 0, 15, {16, 13, 8}},
    [WF_Q3_K] = {16, -4, 3, .below = {-3, -5.2F, 10}, {2.6F, 3.8F, 5}, -32, 31, {-33, -28, 6}},
    [WF_Q4_K] = {32, 0, 15, .below = {-0.5F, 0.8F, 5}, {-0.5F, 0.8F, 5}, 0, 63, {64, 56, 12}},
    [WF_Q5_K] = {32, 0, 31, .below = {-0.7F, 0.6F, 5}, {-0.7F, 0.6F, 5}, 0, 63, {64, 56, 12}},
    [WF_Q6_K] = {16, -32, 31, .below = {-26, -32.6F, 16}, {27.5F, 31.3F, 9}, -128, 127, {-129, -116, 8}},
};
// clang-format on

enum { N_REFITS = 2, MAX_FITS = 6 * 6 + 2 * N_REFITS };

typedef struct {
    const recipe *recipe;
    wf_runs runs;
    wf_fit fits[MAX_FITS];
    size_t n_fits;
} search;

// Steps and minimums for all lanes.
typedef struct {
    float step[WF_FIT_LANES], min[WF_FIT_LANES];
} guess;

// The best fit for each lane.
typedef struct {
    uint32_t fit[WF_FIT_LANES];
    float error[WF_FIT_LANES];
} winners;

typedef struct {
    float scale, min_scale, inverse, min_inverse;
} scales;

typedef struct {
    float scale, min_scale, error;
    guess subs;
} rounding;

static float sweep_at(sweep s, size_t i) {
    return s.first + (s.last - s.first) * (float)i / (float)(s.count - 1);
}
static float as_half(float x) { return wf_f16_to_f32(wf_f32_to_f16(wf_clamp(x, -WF_F16_MAX, WF_F16_MAX))); }
static float larger(float a, float b) { return fabsf(a) > fabsf(b) ? a : b; }
static void add_fit(search *s, const guess *g) {
    wf_runs_fit(&s->fits[s->n_fits++], &s->runs, g->step, g->min);
}

static void sweep_steps(search *s, sweep quants) {
    guess g = {0};
    for (size_t i = 0; i < quants.count; i++) {
        const float inverse = 1 / sweep_at(quants, i);
        for (size_t l = 0; l < s->runs.n_lanes; l++)
            g.step[l] = larger(s->runs.least[l], s->runs.most[l]) * inverse;
        add_fit(s, &g);
    }
}

static void sweep_ranges(search *s) {
    const recipe *r = s->recipe;
    const float ceiling = s->runs.positive_mins ? 0 : INFINITY;
    guess g = {0};
    for (size_t i = 0; i < r->below.count * r->above.count; i++) {
        const float below = sweep_at(r->below, i / r->above.count),
                    above = sweep_at(r->above, i % r->above.count);
        const float inverse = 1 / (below + r->highest + above);
        for (size_t l = 0; l < s->runs.n_lanes; l++) {
            const float least = s->runs.least[l] < ceiling ? s->runs.least[l] : ceiling;
            g.step[l] = (s->runs.most[l] - least) * inverse;
            g.min[l] = -least - below * g.step[l];
        }
        add_fit(s, &g);
    }
}

static winners no_winners(void) {
    winners w = {0};
    for (size_t l = 0; l < WF_FIT_LANES; l++) w.error[l] = INFINITY;
    return w;
}

// A mask, since compilers turn two selects on one condition into a branch, which does not vectorise.
WF_FIT_INLINE void challenge(winners *w, size_t lane, size_t fit, float error) {
    const uint32_t wins = -(uint32_t)(error < w->error[lane]), bits = wf_float_bits(w->error[lane]);
    w->fit[lane] ^= (w->fit[lane] ^ (uint32_t)fit) & wins;
    w->error[lane] = wf_float_from_bits(bits ^ ((bits ^ wf_float_bits(error)) & wins));
}

static guess best_fits(const search *s) {
    winners w = no_winners();
    for (size_t i = 0; i < s->n_fits; i++)
        for (size_t l = 0; l < s->runs.n_lanes; l++) challenge(&w, l, i, s->fits[i].error[l]);
    guess best = {0};
    for (size_t l = 0; l < s->runs.n_lanes; l++) {
        best.step[l] = s->fits[w.fit[l]].step[l];
        best.min[l] = s->fits[w.fit[l]].min[l];
    }
    return best;
}

static guess fit_runs(search *s) {
    s->n_fits = 0;
    if (s->runs.has_mins) {
        sweep_ranges(s);
    } else {
        sweep_steps(s, s->recipe->below);
        sweep_steps(s, s->recipe->above);
    }
    guess best = best_fits(s);
    for (size_t i = 0; i < N_REFITS; i++) {
        add_fit(s, &best);
        best = best_fits(s);
    }
    return best;
}

static scales as_scales(float scale, float min_scale) {
    scales c = {.scale = as_half(scale), .min_scale = as_half(min_scale)};
    c.inverse = wf_inverse(c.scale);
    c.min_inverse = wf_inverse(c.min_scale);
    return c;
}

typedef struct {
    float sub, sub_min, error;
} rounded_fit;

// The minimum is rounded second, so that it makes up for the step's rounding.
WF_FIT_INLINE rounded_fit round_fit(const search *s, const wf_fit *f, size_t lane, scales c, bool has_mins) {
    const float lowest = s->recipe->lowest_sub, highest = s->recipe->highest_sub;
    rounded_fit r = {.sub = wf_round_within(f->step[lane] * c.inverse, lowest, highest)};
    const float ds = r.sub * c.scale - f->step[lane], pull = f->sum[lane] * ds;
    r.error = f->error[lane] + f->squares[lane] * ds * ds;
    if (!has_mins) return r;
    r.sub_min =
        wf_round_within((f->min[lane] + pull * s->runs.per_weight[lane]) * c.min_inverse, lowest, highest);
    const float dm = r.sub_min * c.min_scale - f->min[lane];
    r.error += (s->runs.total_weight[lane] * dm - 2 * pull) * dm;
    return r;
}

WF_FIT_INLINE winners best_rounded_fits(const search *s, scales c, bool has_mins) {
    winners w = no_winners();
    for (size_t i = 0; i < s->n_fits; i++)
        for (size_t l = 0; l < s->runs.n_lanes; l++)
            challenge(&w, l, i, round_fit(s, &s->fits[i], l, c, has_mins).error);
    return w;
}

// Replaces `best` if these scales do better.
static void try_scales(rounding *best, const search *s, float scale, float min_scale) {
    const scales c = as_scales(scale, min_scale);
    const winners w = s->runs.has_mins ? best_rounded_fits(s, c, true) : best_rounded_fits(s, c, false);
    float error = 0;
    for (size_t l = 0; l < s->runs.n_lanes; l++) error += w.error[l];
    if (error >= best->error) return;
    *best = (rounding){c.scale, c.min_scale, .error = error};
    for (size_t l = 0; l < s->runs.n_lanes; l++) {
        const rounded_fit r = round_fit(s, &s->fits[w.fit[l]], l, c, s->runs.has_mins);
        best->subs.step[l] = r.sub;
        best->subs.min[l] = r.sub_min;
    }
}

// Fits new quants to the rounded steps and minimums, then both scales to those quants.
static void refit_scales(rounding *r, search *s) {
    guess g = {0};
    for (size_t l = 0; l < s->runs.n_lanes; l++) {
        g.step[l] = r->scale * r->subs.step[l];
        g.min[l] = r->min_scale * r->subs.min[l];
    }
    add_fit(s, &g);
    const wf_fit *f = &s->fits[s->n_fits - 1];
    double ss = 0, sm = 0, mm = 0, towards_step = 0, towards_min = 0;
    for (size_t l = 0; l < s->runs.n_lanes; l++) {
        const double sub = r->subs.step[l], sub_min = r->subs.min[l], weight = s->runs.total_weight[l];
        ss += sub * sub * f->squares[l];
        sm += sub * sub_min * f->sum[l];
        mm += sub_min * sub_min * weight;
        towards_step += sub * ((double)f->squares[l] * f->step[l] - (double)f->sum[l] * f->min[l]);
        towards_min += sub_min * (weight * f->min[l] - (double)f->sum[l] * f->step[l]);
    }
    const double determinant = ss * mm - sm * sm;
    const double min_scale =
        determinant > 1e-6 * ss * mm ? (ss * towards_min + sm * towards_step) / determinant : r->min_scale;
    if (ss > 0) try_scales(r, s, (float)((towards_step + sm * min_scale) / ss), (float)min_scale);
}

static rounding choose_scales(search *s, const guess *best) {
    float widest = 0, deepest = 0;
    for (size_t l = 0; l < s->runs.n_lanes; l++) {
        widest = larger(widest, best->step[l]);
        deepest = larger(deepest, best->min[l]);
    }
    const sweep subs = s->recipe->widest_sub;
    rounding r = {.error = INFINITY};
    for (size_t i = 0; i < subs.count; i++)
        try_scales(&r, s, widest / sweep_at(subs, i), deepest / s->recipe->highest_sub);
    for (size_t i = 0; i < subs.count && s->runs.has_mins; i++)
        try_scales(&r, s, r.scale, deepest / sweep_at(subs, i));
    for (size_t i = 0; i < N_REFITS; i++) refit_scales(&r, s);
    return r;
}

static void write_large_block(uint8_t *out, search *s, const guess *best, wf_type type) {
    const rounding r = choose_scales(s, best);
    wf_block b = {.scale = r.scale, .min_scale = r.min_scale};
    const size_t n_values = s->runs.run_values, n_subs = n_values / WF_SUB_VALUES;
    for (size_t l = 0; l < s->runs.n_lanes; l++) {
        memset(b.sub_scales + l * n_subs, (int)r.subs.step[l], n_subs);
        memset(b.sub_mins + l * n_subs, (int)r.subs.min[l], n_subs);
        wf_runs_round(b.quants + l * n_values, &s->runs, l, r.scale * r.subs.step[l],
                      r.min_scale * r.subs.min[l]);
    }
    wf_block_write(out, &b, type);
}

static void write_small_block(uint8_t *out, const search *s, const guess *best, size_t lane, wf_type type) {
    wf_block b = {.scale = as_half(best->step[lane]), .min_scale = as_half(best->min[lane])};
    wf_runs_round(b.quants, &s->runs, lane, b.scale, b.min_scale);
    wf_block_write(out, &b, type);
}

void wf_search_encode(uint8_t *out, const float *in, const float *importance, wf_type type, size_t n_values) {
    const recipe *r = &recipes[type];
    const bool large = wf_type_block_values(type) == WF_MAX_BLOCK_VALUES;
    search s = {.recipe = r,
                .runs = {.run_values = r->run_values,
                         .n_lanes = WF_MAX_BLOCK_VALUES / r->run_values,
                         .lowest = r->lowest,
                         .highest = r->highest,
                         .has_mins = wf_type_has_mins(type),
                         .positive_mins = large}};
    if (r->table) wf_runs_use_table(&s.runs, r->table);
    for (size_t first = 0; first < n_values; first += WF_MAX_BLOCK_VALUES) {
        const size_t n = wf_min(WF_MAX_BLOCK_VALUES, n_values - first);
        wf_runs_load(&s.runs, in + first, importance ? importance + first : NULL, n);
        const guess best = fit_runs(&s);
        if (large) write_large_block(out + wf_type_bytes(type, first), &s, &best, type);
        for (size_t l = 0; !large && l < n / r->run_values; l++)
            write_small_block(out + wf_type_bytes(type, first + l * r->run_values), &s, &best, l, type);
    }
}
