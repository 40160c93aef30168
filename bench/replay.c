#include "replay.h"

#include <math.h>

typedef struct {
    double clock; // when it is next free
    size_t n_passed;
    bool has_worked, is_done;
} player;

// Of equals, the first. NULL once all are done.
static player *next_free(player *players, size_t n) {
    player *next = NULL;
    for (player *p = players; p < players + n; p++)
        if (!p->is_done && (!next || p->clock < next->clock)) next = p;
    return next;
}

double replay_job(wf_pool *pool, const replay_costs *costs, const double *item_seconds, size_t n_items) {
    const size_t n_threads = wf_pool_working_threads(pool);
    double end = 0;
    if (n_items <= 1 || n_threads == 1) { // the caller runs it alone
        for (size_t item = 0; item < n_items; item++) end += item_seconds[item];
        return end;
    }
    const wf_deal deal = {1, {0, n_items}};
    wf_pool_deal(pool, &deal);
    player players[WF_MAX_THREADS] = {0};
    // A thread without a hand comes too late for an item that its owner starts with.
    for (size_t t = 0; t < n_threads; t++) {
        const wf_hand hand = wf_pool_hand(pool, &deal, t);
        if (hand.first == hand.end) players[t].clock = nextafter(0, 1);
    }
    for (player *p; (p = next_free(players, n_threads));) {
        size_t item;
        p->is_done = !wf_pool_reserve(pool, (size_t)(p - players), &p->n_passed, &item);
        if (p->n_passed > 0) p->clock += costs->steal;
        if (!p->is_done) p->clock += item_seconds[item];
        p->has_worked |= !p->is_done;
        if (p->has_worked) end = fmax(end, p->clock);
    }
    return end + costs->barrier + costs->barrier_per_thread * (double)n_threads;
}
