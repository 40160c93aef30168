// How long a pass of generating rows takes, learnt from the engine's own passes. Further rows are nearly free
// while memory is the limit, and cost as much as the first where arithmetic is.
#pragma once

#include <stddef.h>

// The second row is a band of its own, and each later band is as large as all before it.
enum { WF_ROW_BANDS = 6, WF_COSTED_ROWS = 1 << WF_ROW_BANDS };

enum { WF_COST_TERMS = WF_ROW_BANDS + 1 };

typedef struct {
    double row_costs[WF_ROW_BANDS]; // of each row in a band, as a share of a one-row pass
    double one_row_seconds;         // 0 until a pass has been timed
    double covariance[WF_COST_TERMS]
                     [WF_COST_TERMS]; // of the errors in the logarithms of these, in this order
} wf_pass_costs;

// Before any timing.
wf_pass_costs wf_usual_pass_costs(void);
// In one-row passes. `n_rows` is from 1 to WF_COSTED_ROWS, here and below.
double wf_pass_cost(const wf_pass_costs *costs, size_t n_rows);
void wf_learn_pass_cost(wf_pass_costs *costs, size_t n_rows, double seconds);
