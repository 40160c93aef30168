#include "bench_compare.h"

#include <math.h>

enum { DEFAULT_PAIRS = 16, PLENTY_OF_PAIRS = 1000, PERMILLE = 1000 };
static const double DEFAULT_SECONDS = 20;

// 1 or more is done. It must not look at the ratios: stopping at a good moment finds differences in noise.
static double share_done(const comparison *c, size_t n_pairs, double seconds) {
    const double pairs = (double)n_pairs, runs = 2 * pairs / (double)c->slices_per_run;
    if (c->n_runs) return fmin(runs / (double)c->n_runs, pairs / 2);
    return fmin(fmin(runs, pairs / DEFAULT_PAIRS), fmax(seconds / DEFAULT_SECONDS, pairs / PLENTY_OF_PAIRS));
}

weft_status compare_speeds(ratio_estimate *out, const comparison *c, weft_error *err) {
    static const size_t ORDER[] = {0, 1, 1, 0};
    moments log_ratios = {0};
    double elapsed = 0, done = 0;
    while (done < 1) {
        if (c->progress) c->progress(c->progress_user, (uint64_t)(done * PERMILLE), PERMILLE);
        double totals[2] = {0};
        for (size_t i = 0; i < WF_COUNT(ORDER); i++) {
            double seconds;
            WF_TRY(c->slice(c->user, ORDER[i], &seconds, err));
            totals[ORDER[i]] += seconds;
        }
        moments_add(&log_ratios, log(totals[1] / totals[0]));
        elapsed += totals[0] + totals[1];
        done = share_done(c, log_ratios.n, elapsed);
    }
    *out = estimate_ratio(&log_ratios);
    return WEFT_OK;
}
