// A Kalman filter on the logarithms of the costs. A few passes settle them, which a short reply needs, and
// passes of any sizes will do, so none is run for the sake of timing it.
#include "engine/speculation/pass_costs.h"

#include "base/elementary.h"
#include "base/size.h"

enum { ONE_ROW = WF_ROW_BANDS }; // its term

static const double USUAL_ROW_COST = 0.3, LEAST_ROW_COST = 0.01, MOST_ROW_COST = 2;
// Variances. A machine's bands are alike, and depth and load move the time of one row most.
static const double COMMON_DOUBT = 0.5, BAND_DOUBT = 0.25, ONE_ROW_DOUBT = 1;
static const double BAND_DRIFT = 0.002, ONE_ROW_DRIFT = 0.01, NOISE = 0.01;
static const double SLOW_SURPRISE = 0.25, FAST_SURPRISE = 0.1; // a pass may be interrupted, but not hastened
static const double RECOVERY = 1.0 / 512; // a cost that stops all drafts must not last for ever

static double clamp(double x, double least, double most) { return x < least ? least : x > most ? most : x; }

static double rows_in_band(size_t n_rows, size_t band) {
    const size_t before = (size_t)1 << band;
    return (double)wf_min(before, wf_max(n_rows, before) - before);
}

wf_pass_costs wf_usual_pass_costs(void) {
    wf_pass_costs c = {.covariance[ONE_ROW][ONE_ROW] = ONE_ROW_DOUBT};
    for (size_t b = 0; b < WF_ROW_BANDS; b++) {
        c.row_costs[b] = USUAL_ROW_COST;
        for (size_t other = 0; other < WF_ROW_BANDS; other++) c.covariance[b][other] = COMMON_DOUBT;
        c.covariance[b][b] += BAND_DOUBT;
    }
    return c;
}

double wf_pass_cost(const wf_pass_costs *c, size_t n_rows) {
    double cost = 1;
    for (size_t b = 0; b < WF_ROW_BANDS; b++) cost += c->row_costs[b] * rows_in_band(n_rows, b);
    return cost;
}

static void drift(wf_pass_costs *c) {
    c->covariance[ONE_ROW][ONE_ROW] += ONE_ROW_DRIFT;
    for (size_t b = 0; b < WF_ROW_BANDS; b++) {
        if (c->covariance[b][b] < BAND_DOUBT) c->covariance[b][b] += BAND_DRIFT;
        if (c->row_costs[b] > USUAL_ROW_COST)
            c->row_costs[b] -= RECOVERY * (c->row_costs[b] - USUAL_ROW_COST);
    }
}

void wf_learn_pass_cost(wf_pass_costs *c, size_t n_rows, double seconds) {
    if (!(seconds > 0)) return;
    drift(c);
    const double cost = wf_pass_cost(c, n_rows);
    if (c->one_row_seconds == 0) c->one_row_seconds = seconds / cost;
    const double error = wf_log(seconds / (cost * c->one_row_seconds));
    double shares[WF_COST_TERMS] = {[ONE_ROW] = 1}; // of each term in the pass's time
    for (size_t b = 0; b < WF_ROW_BANDS; b++) shares[b] = c->row_costs[b] * rows_in_band(n_rows, b) / cost;

    double blame[WF_COST_TERMS] = {0},
           variance = NOISE + (error > 0 ? SLOW_SURPRISE : FAST_SURPRISE) * error * error;
    for (size_t i = 0; i < WF_COST_TERMS; i++) {
        for (size_t k = 0; k < WF_COST_TERMS; k++) blame[i] += c->covariance[i][k] * shares[k];
        variance += shares[i] * blame[i];
    }
    for (size_t i = 0; i < WF_COST_TERMS; i++)
        for (size_t k = 0; k < WF_COST_TERMS; k++) c->covariance[i][k] -= blame[i] * blame[k] / variance;
    for (size_t b = 0; b < WF_ROW_BANDS; b++)
        c->row_costs[b] =
            clamp(c->row_costs[b] * wf_exp(error * blame[b] / variance), LEAST_ROW_COST, MOST_ROW_COST);
    // No pass is faster than one of a single row, so this undoes a first timing that was far off.
    c->one_row_seconds =
        clamp(c->one_row_seconds * wf_exp(error * blame[ONE_ROW] / variance), 0, 1.25 * seconds);
}
