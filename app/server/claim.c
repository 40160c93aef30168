#include "claim.h"

bool claim_more(claim *c, size_t n_items, size_t item_cost, const char *field, fault *f) {
    if (item_cost && n_items > (MAX_CLAIMED_BYTES - c->n_bytes) / item_cost)
        return fail(f, STATUS_TOO_LARGE, field,
                    "the request and its reply would take more than %d MiB of memory; ask for less at once",
                    MAX_CLAIMED_BYTES >> 20);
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

void claim_release(claim *c) {
    atomic_fetch_sub(c->all, c->n_bytes);
    c->n_bytes = 0;
}
