#include "model/layers/outliers.h"

#include <string.h>

enum { MANY_TOKENS = 24 };

const float *wf_split_row(const wf_pass *p, size_t slot, const float *x, size_t n_cols, size_t thread) {
    const wf_scratch *scratch = &p->scratch[thread];
    const size_t n =
        p->ops->split_outliers.run(&(wf_split){.outliers = p->outliers.found + slot * p->outliers.stride,
                                               .rest = scratch->row,
                                               .tops = scratch->tallies,
                                               .x = x,
                                               .n_cols = n_cols});
    p->outliers.n_found[slot] = (uint32_t)n;
    return n ? scratch->row : x;
}

static wf_outlier_list found_for(const wf_pass *p, wf_token_block b, size_t token) {
    const size_t slot = b.found_at ? b.found_at[token] : b.first_slot + token;
    return (wf_outlier_list){p->outliers.found + slot * p->outliers.stride, p->outliers.n_found[slot]};
}

// A counting sort, which keeps each token's outliers in the order of their columns.
void wf_sort_outliers(const wf_pass *p, wf_token_block b, size_t thread) {
    wf_outlier *sorted = p->outliers.sorted + b.first_slot * p->outliers.stride;
    uint32_t *n_sorted = &p->outliers.n_sorted[b.first_slot];
    if (b.n_tokens == 1) {
        const wf_outlier_list only = found_for(p, b, 0);
        memcpy(sorted, only.items, only.count * sizeof *sorted);
        *n_sorted = (uint32_t)only.count;
        return;
    }
    uint32_t *starts = p->scratch[thread].tallies;
    // Many tokens share columns. For a few, counting each column would cost more than it saves.
    const int shift = b.n_tokens >= MANY_TOKENS ? 0 : __builtin_ctz(WF_OUTLIER_RUN);
    const size_t n_runs = b.n_cols >> shift;
    memset(starts, 0, (n_runs + 1) * sizeof *starts);
    for (size_t t = 0; t < b.n_tokens; t++) {
        const wf_outlier_list list = found_for(p, b, t);
        for (size_t i = 0; i < list.count; i++) starts[(list.items[i].column >> shift) + 1]++;
    }
    for (size_t run = 0; run < n_runs; run++) starts[run + 1] += starts[run];
    *n_sorted = starts[n_runs];
    for (size_t t = 0; t < b.n_tokens; t++) {
        const wf_outlier_list list = found_for(p, b, t);
        for (const wf_outlier *o = list.items; o < list.items + list.count; o++)
            sorted[starts[o->column >> shift]++] = (wf_outlier){o->value, o->column, (uint32_t)t};
    }
}

wf_outlier_list wf_outliers_of(const wf_pass *p, size_t first_slot) {
    return (wf_outlier_list){p->outliers.sorted + first_slot * p->outliers.stride,
                             p->outliers.n_sorted[first_slot]};
}
