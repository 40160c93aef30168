#include "server/http/reservation.h"

#include <time.h>

enum { PATIENCE_MS = 60000, RETRY_MS = 10 };

bool claim_could(const claim *c, size_t n_items, size_t item_cost, const char *field, fault *f) {
    if (!item_cost || n_items <= (MAX_CLAIMED_BYTES - c->n_bytes) / item_cost) return true;
    return fail(f, STATUS_TOO_LARGE, field,
                "the request and its reply would take more than %d MiB of memory; ask for less at once",
                MAX_CLAIMED_BYTES >> 20);
}

bool claim_more(claim *c, size_t n_items, size_t item_cost, const char *field, fault *f) {
    TRY(claim_could(c, n_items, item_cost, field, f));
    const size_t n_more = n_items * item_cost, n_all = atomic_fetch_add(c->all, n_more) + n_more;
    if (n_all > MAX_CLAIMED_BYTES && c->n_bytes + n_more > SMALL_CLAIM_BYTES) {
        atomic_fetch_sub(c->all, n_more);
        return fail(f, STATUS_UNAVAILABLE, NULL,
                    "other large requests take up the %d MiB of memory for requests; try again later",
                    MAX_CLAIMED_BYTES >> 20);
    }
    c->n_bytes += n_more;
    return true;
}

bool claim_patiently(claim *c, size_t n_items, size_t item_cost, const char *field, const atomic_bool *gone,
                     fault *f) {
    for (int waited = 0; n_items > 0 && !claim_more(c, n_items, item_cost, field, f); waited += RETRY_MS) {
        if (f->status != STATUS_UNAVAILABLE || waited >= PATIENCE_MS || atomic_load(gone)) return false;
        nanosleep(&(struct timespec){.tv_nsec = RETRY_MS * 1000000L}, NULL);
    }
    return true;
}

void claim_less(claim *c, size_t n_items, size_t item_cost) {
    const size_t n_less = wf_min(n_items * item_cost, c->n_bytes);
    atomic_fetch_sub(c->all, n_less);
    c->n_bytes -= n_less;
}

void claim_release(claim *c) { claim_less(c, c->n_bytes, 1); }
