#include "server/http/reservation.h"

#include <time.h>

enum { PATIENCE_MS = 60000, RETRY_MS = 10 };

bool could_reserve(const reservation *c, size_t n_items, size_t item_cost, const char *field, api_error *f) {
    if (!item_cost || n_items <= (MAX_RESERVED_BYTES - c->n_bytes) / item_cost) return true;
    return fail(f, STATUS_TOO_LARGE, field,
                "the request and its reply would take more than %d MiB of memory; ask for less at once",
                MAX_RESERVED_BYTES >> 20);
}

bool reserve_memory(reservation *c, size_t n_items, size_t item_cost, const char *field, api_error *f) {
    TRY(could_reserve(c, n_items, item_cost, field, f));
    const size_t n_more = n_items * item_cost, n_all = atomic_fetch_add(c->all, n_more) + n_more;
    if (n_all > MAX_RESERVED_BYTES && c->n_bytes + n_more > SMALL_RESERVATION_BYTES) {
        atomic_fetch_sub(c->all, n_more);
        return fail(f, STATUS_UNAVAILABLE, NULL,
                    "other large requests take up the %d MiB of memory for requests; try again later",
                    MAX_RESERVED_BYTES >> 20);
    }
    c->n_bytes += n_more;
    return true;
}

bool reserve_or_wait(reservation *c, size_t n_items, size_t item_cost, const char *field,
                     const atomic_bool *gone, api_error *f) {
    for (int waited = 0; n_items > 0 && !reserve_memory(c, n_items, item_cost, field, f);
         waited += RETRY_MS) {
        if (f->status != STATUS_UNAVAILABLE || waited >= PATIENCE_MS || atomic_load(gone)) return false;
        f->status = 0;
        nanosleep(&(struct timespec){.tv_nsec = RETRY_MS * 1000000L}, NULL);
    }
    return true;
}

void unreserve(reservation *c, size_t n_items, size_t item_cost) {
    const size_t n_less = wf_min(n_items * item_cost, c->n_bytes);
    atomic_fetch_sub(c->all, n_less);
    c->n_bytes -= n_less;
}

void reservation_end(reservation *c) { unreserve(c, c->n_bytes, 1); }
