// A forward pass over a batch of rows, from any mix of sequences. All its memory is allocated once.
#pragma once

#include "model/cache.h"
#include "model/observer.h"
#include "model/profile.h"

enum { WF_MAX_PARTS = 3 }; // matrices that one projection multiplies

// A sequence's rows stand together, in the order of their positions.
typedef struct {
    const wf_page *pages; // the sequence's, up to this position
    size_t position;
    weft_token token;
    bool wants_logits;
    void *owner; // the caller's
} wf_row;

// Queries of one sequence and one key head that attend together. Counted through the pass, query `i` is row
// i / group and head i % group of those that share the key head.
typedef struct {
    size_t first, count;
} wf_query_run;

// One thread's.
typedef struct {
    float *tiles[2]; // each the output of a product
    float *row;      // twice the longest row of any matrix
    uint8_t *panels; // where weights are packed as they are needed: WF_GEMV_PANELS, and one of scratch
    float *queries;
    wf_attention_state total, chunk;
} wf_scratch;

struct wf_pass {
    const wf_network *net;
    const wf_vector_ops *ops;
    wf_pool *pool;
    wf_cache *cache;
    wf_profile *profile; // may be NULL
    wf_observer observer;

    wf_row *rows;
    size_t n_rows, max_rows;

    // Each is [row][its width].
    float *x;           // the residual stream
    float *qkv;         // queries, keys and values, side by side
    float *attended;    // all heads' outputs
    float *hidden;      // of the feed-forward
    float *rope_tables; // cosines, then sines
    float *logits;      // for max_logit_rows
    size_t qkv_width, max_logit_rows;

    void *inputs[WF_MAX_PARTS]; // a projection's input, in each format that it needs
    wf_query_run *runs;
    wf_scratch *scratch;
    uint8_t *memory;
    size_t memory_bytes;
};

// `p` starts zeroed; free it after a failure too.
weft_status wf_pass_init(wf_pass *p, const wf_network *net, wf_pool *pool, wf_cache *cache, size_t max_rows,
                         weft_error *err);
void wf_pass_free(wf_pass *p);

// Runs the network on `rows`, and stores their keys and values. Afterwards `rows` holds only those that want
// logits, in the same order.
void wf_pass_forward(wf_pass *p);
// Fills `logits` for at most max_logit_rows of those.
void wf_pass_logits(wf_pass *p, size_t first_row, size_t n_rows);

// For layers: runs a job on the pool, and adds its time to the profile as `op`.
void wf_pass_run(wf_pass *p, wf_job_fn fn, void *context, size_t n_items, wf_profile_entry *op);
