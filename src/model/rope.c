// Rotary positions: their settings, and their tables for a pass.
#include "base/elementary.h"
#include "base/size.h"
#include "model/layers.h"
#include "model/loader.h"

#include <string.h>

// By how much positions are divided.
static double load_linear_scale(wf_loader *ld) {
    const char *kind = wf_load_text(ld, "rope.scaling.type", "linear");
    if (strcmp(kind, "none") == 0) return 1;
    if (strcmp(kind, "linear") != 0)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "RoPE scaling '%s' (rope.scaling.type) is not supported", kind);
    const double factor =
        wf_load_number(ld, "rope.scaling.factor", wf_load_number(ld, "rope.scale_linear", 0));
    return factor == 0 ? 1 : factor;
}

void wf_load_rope(wf_loader *ld) {
    const size_t key_size = ld->net->shape.key_size;
    const size_t n_dims = wf_load_size(ld, "rope.dimension_count", (int64_t)key_size);
    if (n_dims % 2 != 0 || n_dims > key_size)
        wf_load_fail(ld, WEFT_BAD_MODEL,
                     "RoPE cannot turn %zu values (rope.dimension_count) of a head of %zu", n_dims, key_size);
    const double base = wf_load_number(ld, "rope.freq_base", 10000), scale = load_linear_scale(ld);
    if (base < 1)
        wf_load_fail(ld, WEFT_BAD_MODEL, "the RoPE base (rope.freq_base) is %g, expected at least 1", base);
    if (wf_load_number(ld, "rope.scaling.attn_factor", 1) != 1)
        wf_load_fail(ld, WEFT_UNSUPPORTED,
                     "a RoPE attention factor (rope.scaling.attn_factor) is not supported");
    // Llama 3's scaling comes as a divisor for each pair.
    const float *divisors =
        wf_load_has(ld, "rope_freqs") ? wf_load_vector(ld, "rope_freqs", n_dims / 2) : NULL;
    double *frequencies = wf_load_memory(ld, n_dims / 2, sizeof *frequencies);
    for (size_t i = 0; frequencies && i < n_dims / 2; i++)
        frequencies[i] =
            wf_pow(base, -2.0 * (double)i / (double)n_dims) / scale / (divisors ? divisors[i] : 1);
    ld->net->rope = (wf_rope){n_dims, frequencies};
}

static void fill_row_table(void *context, size_t row, size_t thread) {
    (void)thread;
    const wf_pass *p = context;
    const wf_rope *rope = &p->net->rope;
    float *cosines = p->rope_tables + row * 2 * rope->n_dims, *sines = cosines + rope->n_dims;
    for (size_t i = 0; i < rope->n_dims; i += 2) {
        double sine, cosine;
        wf_sin_cos((double)p->rows[row].position * rope->frequencies[i / 2], &sine, &cosine);
        cosines[i] = cosines[i + 1] = (float)cosine;
        sines[i] = (float)-sine;
        sines[i + 1] = (float)sine;
    }
}

void wf_rope_tables(wf_pass *p) {
    const double bytes = (double)(p->n_rows * 2 * p->net->rope.n_dims * sizeof(float));
    wf_pass_run(p, fill_row_table, p, p->n_rows,
                &(wf_profile_entry){.op = "rope_table", .kernel = "wf_sin_cos", .bytes = bytes});
}
