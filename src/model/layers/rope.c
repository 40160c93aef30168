#include "model/layers/rope.h"

#include "base/elementary.h"
#include "base/size.h"
#include "format/bounds.h"
#include "model/loading/loader.h"

#include <math.h>
#include <string.h>

// A rope while it is being loaded.
typedef struct {
    wf_rope *rope;
    double *frequencies;
    size_t n_pairs; // 0 after a failure
    double base;
} draft;

static double load_unless_given(wf_loader *ld, double given, const char *key, double fallback) {
    return given != 0 ? given : wf_load_number(ld, key, fallback);
}

static draft start_rope(wf_loader *ld, wf_pairing pairing, const char *dims_key, const char *base_key,
                        double given_base, size_t key_size) {
    wf_network *net = ld->net;
    const size_t n_dims = wf_load_size(ld, dims_key, (int64_t)key_size);
    draft d = {.rope = &net->ropes[net->n_ropes++],
               .base = load_unless_given(ld, given_base, base_key, 10000)};
    if (n_dims % 2 != 0 || n_dims > key_size)
        wf_load_fail(ld, WEFT_BAD_MODEL, "RoPE cannot turn %zu values (%s) of a head of %zu", n_dims,
                     dims_key, key_size);
    if (d.base < 1)
        wf_load_fail(ld, WEFT_BAD_MODEL, "the RoPE base (%s) is %g, expected at least 1", base_key, d.base);
    d.frequencies = wf_load_memory(ld, n_dims / 2, sizeof *d.frequencies);
    d.n_pairs = d.frequencies ? n_dims / 2 : 0;
    for (size_t i = 0; i < d.n_pairs; i++)
        d.frequencies[i] = wf_pow(d.base, -2.0 * (double)i / (double)n_dims);
    *d.rope = (wf_rope){n_dims, pairing, d.frequencies, NULL, 1, net->needs.rope_tables};
    net->needs.rope_tables += 2 * n_dims;
    return d;
}

static size_t load_original_context(wf_loader *ld) {
    return wf_load_size(ld, "rope.scaling.original_context_length", (int64_t)ld->net->shape.n_context);
}

// The pair that makes `n_turns` over `n_positions`.
static double pair_turning(const draft *d, double n_turns, size_t n_positions) {
    return (double)d->n_pairs * wf_log((double)n_positions / (n_turns * 2 * WF_PI)) / wf_log(d->base);
}

static double round_down(double x) {
    if (x < -0x1p52 || x > 0x1p52) return x;
    const double whole = (double)(int64_t)x;
    return whole > x ? whole - 1 : whole;
}

static double yarn_magnitude(double factor, double weight) {
    return factor <= 1 ? 1 : 1 + 0.1 * weight * wf_log(factor);
}

// The key is the whole factor on sines and cosines. But the converter also puts vLLM's `attn_factor` there,
// which DeepSeek's Qwen3 sets to the inverse of the usual one, and which transformers and llama.cpp ignore.
static double load_yarn_magnitude(wf_loader *ld, double factor) {
    const double weight = wf_load_number(ld, "rope.scaling.yarn_log_multiplier", 0);
    const double usual = yarn_magnitude(factor, 1) / yarn_magnitude(factor, weight);
    if (ld->options->rope_factor != 0) return usual; // the key goes with the file's factor
    const double stated = wf_load_number(ld, "rope.scaling.yarn_attn_factor", usual);
    return fabs(stated * usual - 1) < 1e-6 ? usual : stated;
}

static size_t stretch(size_t n_positions, double factor) {
    const double stretched = (double)n_positions * factor;
    return stretched < WF_MAX_SIZE ? (size_t)stretched : WF_MAX_SIZE;
}

// Fast pairs keep their frequency, slow ones are divided by the factor, and those between are blended.
static void apply_yarn(wf_loader *ld, const draft *d, double factor) {
    const weft_model_options *o = ld->options;
    const double fast = load_unless_given(ld, o->yarn_beta_fast, "rope.scaling.yarn_beta_fast", 32);
    const double slow = load_unless_given(ld, o->yarn_beta_slow, "rope.scaling.yarn_beta_slow", 1);
    const size_t n_original = o->yarn_original_context ? o->yarn_original_context : load_original_context(ld);
    if (fast == 0 || slow == 0 || d->base == 1)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "YaRN needs betas (rope.scaling.yarn_beta_*) above 0, and a base above 1");
    if (wf_load_number(ld, "rope.scaling.yarn_ext_factor", 1) != 1)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "YaRN's extrapolation factor (rope.scaling.yarn_ext_factor) must be 1");
    if (ld->status != WEFT_OK) return;
    double low = pair_turning(d, fast, n_original), high = pair_turning(d, slow, n_original);
    if (wf_load_flag(ld, "rope.scaling.yarn_truncate", !ld->yarn_is_unrounded)) {
        low = round_down(low);
        high = -round_down(-high);
    }
    const double last = (double)(d->rope->n_dims - 1);
    if (low < 0) low = 0;
    if (high > last) high = last;
    for (size_t i = 0; i < d->n_pairs; i++) {
        const double ramp = ((double)i - low) / (high == low ? 0.001 : high - low);
        const double slowed = ramp < 0 ? 0 : ramp > 1 ? 1 : ramp;
        d->frequencies[i] *= 1 - slowed + slowed / factor;
    }
    d->rope->magnitude = load_yarn_magnitude(ld, factor);
    if (o->rope_factor > 1) ld->stretched_context = stretch(n_original, factor);
}

static void divide(wf_loader *ld, double *out, const draft *d, const char *tensor) {
    const float *divisors = wf_load_vector(ld, tensor, d->n_pairs);
    for (size_t i = 0; out && divisors && i < d->n_pairs; i++) out[i] = d->frequencies[i] / divisors[i];
}

static void apply_longrope(wf_loader *ld, const draft *d) {
    double *for_long = wf_load_memory(ld, d->n_pairs, sizeof *for_long);
    divide(ld, for_long, d, "rope_factors_long");
    divide(ld, d->frequencies, d, "rope_factors_short");
    d->rope->long_frequencies = for_long;
    ld->net->shape.n_short = load_original_context(ld);
}

const wf_rope *wf_load_rope(wf_loader *ld, wf_pairing pairing) {
    const weft_model_options *o = ld->options;
    const draft d = start_rope(ld, pairing, "rope.dimension_count", "rope.freq_base", o->rope_base,
                               wf_load_head_size(ld, "attention.key_length"));
    const char *kind = o->rope_scaling ? o->rope_scaling : wf_load_text(ld, "rope.scaling.type", "linear");
    double factor = load_unless_given(ld, o->rope_factor, "rope.scaling.factor",
                                      wf_load_number(ld, "rope.scale_linear", 0));
    if (factor == 0) factor = 1;
    const bool is_longrope = strcmp(kind, "longrope") == 0 || wf_load_has(ld, "rope_factors_long");
    if (strcmp(kind, "linear") == 0 || (strcmp(kind, "longrope") == 0 && o->rope_factor != 0))
        for (size_t i = 0; i < d.n_pairs; i++) d.frequencies[i] /= factor;
    else if (strcmp(kind, "yarn") == 0)
        apply_yarn(ld, &d, factor);
    else if (strcmp(kind, "none") != 0 && strcmp(kind, "longrope") != 0)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "RoPE scaling '%s' (rope.scaling.type) is not supported", kind);
    if (is_longrope)
        apply_longrope(ld, &d);
    else if (wf_load_has(ld, "rope_freqs")) // Llama 3's scaling
        divide(ld, d.frequencies, &d, "rope_freqs");
    d.rope->magnitude *= wf_load_number(ld, "rope.scaling.attn_factor", 1);
    if (o->rope_magnitude != 0) d.rope->magnitude *= o->rope_magnitude;
    return d.rope;
}

const wf_rope *wf_load_window_rope(wf_loader *ld, wf_pairing pairing, size_t key_size) {
    return start_rope(ld, pairing, "rope.dimension_count_swa", "rope.freq_base_swa", 0, key_size).rope;
}

void wf_load_rope_end(wf_loader *ld) {
    const weft_model_options *o = ld->options;
    if (ld->net->n_ropes == 0 && (o->rope_base != 0 || (o->rope_factor != 0 && o->rope_factor != 1)))
        wf_load_fail(ld, WEFT_UNSUPPORTED, "the %s architecture has no RoPE to change",
                     ld->net->architecture->name);
    if (ld->stretched_context) ld->net->shape.n_context = ld->stretched_context;
}

weft_status wf_rope_check_options(const weft_model_options *o, weft_error *err) {
    const char *kind = o->rope_scaling ? o->rope_scaling : "none";
    if (strcmp(kind, "none") != 0 && strcmp(kind, "linear") != 0 && strcmp(kind, "yarn") != 0)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the RoPE scaling is '%s', expected none, linear or yarn",
                       kind);
    const double numbers[] = {o->rope_base, o->rope_factor, o->rope_magnitude, o->yarn_beta_fast,
                              o->yarn_beta_slow};
    for (size_t i = 0; i < WF_COUNT(numbers); i++)
        if (!isfinite(numbers[i]) || numbers[i] < 0)
            return wf_fail(err, WEFT_BAD_ARGUMENT,
                           "a RoPE option is %g, expected a finite number that is not negative", numbers[i]);
    if (o->rope_base != 0 && o->rope_base <= 1)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the RoPE base is %g, expected more than 1", o->rope_base);
    return WEFT_OK;
}

static void fill_table(float *cosines, const wf_rope *rope, const wf_row *row) {
    const size_t n_pairs = rope->n_dims / 2;
    const bool is_long = rope->long_frequencies && row->spans[row->position / WF_CHUNK].is_long;
    const double *frequencies = is_long ? rope->long_frequencies : rope->frequencies;
    float *sines = cosines + rope->n_dims;
    for (size_t pair = 0; pair < n_pairs; pair++) {
        const size_t i = rope->pairing == WF_HALVES ? pair : 2 * pair,
                     j = rope->pairing == WF_HALVES ? i + n_pairs : i + 1;
        double sine, cosine;
        wf_sin_cos((double)row->position * frequencies[pair], &sine, &cosine);
        cosines[i] = cosines[j] = (float)(cosine * rope->magnitude);
        sines[j] = (float)(sine * rope->magnitude);
        sines[i] = -sines[j];
    }
}

static void fill_row_tables(void *context, size_t row, size_t thread) {
    (void)thread;
    const wf_pass *p = context;
    const wf_network *net = p->net;
    for (const wf_rope *rope = net->ropes; rope < net->ropes + net->n_ropes; rope++)
        fill_table(p->rope_tables + row * net->needs.rope_tables + rope->table_offset, rope, &p->rows[row]);
}

void wf_rope_tables(wf_pass *p) {
    if (p->net->n_ropes == 0) return;
    const double bytes = (double)(p->n_rows * p->net->needs.rope_tables * sizeof(float));
    wf_pass_run(p, fill_row_tables, p, p->n_rows,
                &(wf_profile_entry){.op = "rope_table", .kernel = "wf_sin_cos", .bytes = bytes});
}
