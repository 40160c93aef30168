// Threads that several engines share.
#include "engine/threads.h"

#include "engine/internal.h"

#include <stdlib.h>
#include <string.h>

weft_status wf_find_nodes(wf_nodes *nodes, const char *numa, bool spreads, size_t n_threads,
                          weft_error *err) {
    const char *name = numa ? numa : "distribute";
    if (strcmp(name, "off") == 0) return WEFT_OK;
    if (strcmp(name, "isolate") == 0) return wf_nodes_find(nodes, WF_NUMA_ISOLATE, n_threads, err);
    if (strcmp(name, "distribute") != 0)
        return wf_fail(err, WEFT_BAD_ARGUMENT,
                       "the NUMA mode '%s' is unknown; use distribute, isolate or off", name);
    return spreads ? wf_nodes_find(nodes, WF_NUMA_DISTRIBUTE, n_threads, err) : WEFT_OK;
}

weft_status weft_threads_new(weft_threads **out, const weft_threads_options *options, weft_error *err) {
    *out = NULL;
    weft_threads_options o;
    WF_TRY(wf_read_options(&o, sizeof o, options, err));
    weft_threads *t = calloc(1, sizeof *t);
    if (!t) return wf_fail_memory(err, "starting threads");
    t->timeshare = WF_TIMESHARE_INIT;
    weft_status status = wf_find_nodes(&t->nodes, o.numa, true, o.n_threads, err);
    if (status == WEFT_OK) status = wf_pool_new_on(&t->pool, o.n_threads, &t->nodes, err);
    if (status == WEFT_OK)
        *out = t;
    else
        weft_threads_free(t);
    return status;
}

void weft_threads_free(weft_threads *t) {
    if (!t) return;
    wf_pool_free(t->pool);
    wf_nodes_free(&t->nodes);
    wf_timeshare_free(&t->timeshare);
    free(t);
}
