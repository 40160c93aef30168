#include "cli/commands/bench/compare.h"

#include "base/size.h"

#include <math.h>

enum { LEAST_PAIRS = 16, PLENTY_OF_PAIRS = 1000, PERMILLE = 1000 };
static const double LEAST_SECONDS = 10, MOST_SECONDS = 120;
// An interval of about 2.5% either way, which finds a difference of 5% nearly every time.
static const double WANTED_STANDARD_ERROR = 0.0125;

// 1 or more is done. It looks at the spread of the ratios but never at their mean: stopping at a good moment
// would find differences in noise.
static double share_done(const comparison *c, const moments *log_ratios, double seconds) {
    const double pairs = (double)log_ratios->n, runs = 2 * pairs / (double)c->slices_per_run;
    if (c->n_runs) return fmin(runs / (double)c->n_runs, pairs / 2);
    const double spread = moments_deviation(log_ratios) / WANTED_STANDARD_ERROR;
    const double length = fmax(seconds / LEAST_SECONDS, pairs / PLENTY_OF_PAIRS);
    const double precision = fmax(pairs / fmax(spread * spread, 1), seconds / MOST_SECONDS);
    return fmin(fmin(runs, pairs / LEAST_PAIRS), fmin(length, precision));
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
        done = share_done(c, &log_ratios, elapsed);
    }
    *out = estimate_ratio(&log_ratios);
    return WEFT_OK;
}
