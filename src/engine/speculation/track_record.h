// How a source of drafts has been doing on one sequence.
#pragma once

#include "base/elementary.h"

#include <stdbool.h>

// Starts zeroed.
typedef struct {
    double hit_rate; // of the latest tokens, less a half
    double shift;    // corrects its log odds
} wf_track_record;

static inline double wf_hit_rate(const wf_track_record *r) { return 0.5 + r->hit_rate; }

static inline double wf_chance_of(const wf_track_record *r, double log_odds) {
    return 1 / (1 + wf_exp(-log_odds - r->shift));
}

// `chance` is the one that the guess was given.
static inline void wf_record_guess(wf_track_record *r, double chance, bool hit) {
    r->hit_rate += 0.1 * (hit - wf_hit_rate(r));
    r->shift += 0.1 * (hit - chance);
}
