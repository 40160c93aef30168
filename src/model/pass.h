// A forward pass over a batch of rows, from any mix of sequences. All its memory is allocated once.
#pragma once

#include "base/size.h"
#include "base/timeshare.h"
#include "model/cache.h"
#include "model/layers/routes.h"
#include "model/observer.h"
#include "model/profile.h"

enum { WF_MAX_PARTS = 4 }; // matrices that one projection multiplies
enum { WF_EMBEDDED = -1 }; // the token of a position that was given as an embedding

// A sequence's rows stand together, in the order of their positions.
typedef struct {
    const wf_span *spans; // the sequence's
    // Of its recurrent layers. The pass takes the state through the first row's `replayed`, and then through
    // the rows that have no `record`, which come before those that have.
    wf_page *state;
    wf_records replayed;
    wf_page *record;
    wf_page *snapshot; // gets the state after this row, which has a record and ends a span; may be NULL
    float *taps;       // gets what a draft head reads of this row; may be NULL
    size_t position;
    size_t first_seen; // in a draft head, the first position that it has keys for
    weft_token token;
    bool is_second; // it belongs to the second text of a pair
    bool wants_logits;
    bool is_replay; // its keys and values are in the `whole` pages already, which others may share
    void *owner;    // the caller's
    size_t index;   // the pass's own: the row's place before any was dropped
} wf_row;

// Where the recurrent layers also leave their state after this row, or NULL.
static inline float *wf_row_checkpoint(const wf_row *row) {
    if (row->snapshot) return (float *)row->snapshot->memory;
    const wf_page *page =
        row->position % WF_CHUNK == WF_CHUNK - 1 ? row->spans[row->position / WF_CHUNK].state : NULL;
    return page ? (float *)page->memory : NULL;
}

// The rows of one sequence.
typedef struct {
    size_t first, end;
} wf_row_run;

// Queries of one sequence and one key head that attend together. Counted through the pass, query `i` is row
// i / group and head i % group of those that share the key head.
typedef struct {
    size_t first, count;
    size_t last_row; // of the sequence
    // Of the chunks that any of them sees:
    size_t first_chunk, n_chunks;
    size_t first_piece, first_state; // if threads share them: what earlier runs take, for one key head
} wf_query_run;

// One thread's.
typedef struct {
    float *tiles[2];   // each the output of a product
    float *row;        // twice the longest row of any matrix
    uint32_t *tallies; // one more than the longest row
    uint8_t *panels;   // where weights are packed as they are needed: WF_GEMV_PANELS, and one of scratch
    float *queries;    // room for WF_CHUNK_QUERIES keys or values
    wf_query_group *quant_queries;
    wf_attention_state total, chunk;
    float *mixed; // experts' weighted sums: [WF_MIXED_PANELS][row][WF_PANEL_ROWS]
    float *delta; // one head's inputs to the delta rule
} wf_scratch;

// Runs a pass's jobs in place of the pool.
typedef struct {
    void (*run)(void *user, const char *op, wf_job_fn fn, void *context, size_t n_items);
    void *user;
} wf_recorder;

struct wf_pass {
    const wf_network *net;
    const wf_vector_ops *ops;
    wf_pool *pool;
    wf_tenant *tenant; // may be NULL
    const wf_cache *cache;
    wf_profile *profile;          // may be NULL
    const wf_drafting *tapped_by; // may be NULL
    const wf_matrix *output;      // the network's, or a view of it
    wf_observer observer;
    wf_recorder recorder;
    size_t n_leader_threads; // of several ranks

    wf_row *rows;
    size_t n_rows, max_rows;
    wf_row_run *sequences;
    size_t n_sequences;

    // Each is [row][the width that the step at hand gives it].
    float *x;            // the residual stream
    float *qkv;          // queries, keys and values side by side, or the inputs of a recurrent layer
    float *attended;     // all heads' outputs
    float *hidden;       // of the feed-forward, or a step of a recurrent layer
    float *branch;       // a block's output, where it is normed before it joins `x`
    float *layer_inputs; // Gemma 4's, by the rows' `index`
    float *rope_tables;  // for each rope, cosines and then sines, by the rows' `index`
    float *taps, *states, *joined; // a draft head's
    float *logits;                 // for max_logit_rows
    size_t max_logit_rows;

    void *inputs[WF_MAX_PARTS]; // a projection's input, in each format that it needs
    struct {
        wf_outlier *found, *sorted; // [slot][stride]
        size_t stride;
        uint32_t *n_found, *n_sorted;
    } outliers;
    wf_query_run *runs;
    float *chunk_states; // where threads that share a row leave its chunks
    size_t n_chunk_floats;
    wf_routes routes;
    float *expert_outputs; // where threads that share a panel leave each expert's part of it
    size_t n_expert_floats;
    uint8_t *gathered; // the ranks' parts of a result, one after another
    wf_scratch *scratch;
    uint8_t *memory;
    size_t memory_bytes;
};

// `p` starts zeroed; free it after a failure too.
weft_status wf_pass_init(wf_pass *p, const wf_network *net, wf_pool *pool, const wf_cache *cache,
                         size_t max_rows, weft_error *err);
void wf_pass_free(wf_pass *p);
// The memory that wf_pass_init would take, or SIZE_MAX.
size_t wf_pass_bytes(const wf_network *net, wf_pool *pool, const wf_cache *cache, size_t max_rows);

// Makes `rows` ready for layers, which wf_pass_forward does itself.
void wf_pass_begin(wf_pass *p);
// Runs the network on `rows`, and stores their keys, values and states. Afterwards `rows` holds only those
// that want logits, in the same order.
void wf_pass_forward(wf_pass *p);
// Fills `logits` for as many of those as it holds, and returns how many. A follower gets only its own part.
size_t wf_pass_logits(wf_pass *p, size_t first_row);

// For layers: runs a job on the pool, and adds its time to the profile as `op`.
void wf_pass_run(wf_pass *p, wf_job_fn fn, void *context, size_t n_items, wf_profile_entry *op);
void wf_pass_run_dealt(wf_pass *p, wf_job_fn fn, void *context, const wf_deal *deal, wf_profile_entry *op);
// How many of `n` things an item should take, so that every thread gets one.
static inline size_t wf_item_size(const wf_pass *p, size_t n, size_t least, size_t most) {
    return wf_min(wf_max(n / wf_pool_working_threads(p->pool), least), most);
}
// A layer calls this once it has stored what later tokens need. After the last such layer nothing reads a row
// that wants no logits, so those are dropped: from `rows`, `x` and `live`, the one other buffer that is in
// use.
void wf_pass_stored(wf_pass *p, size_t layer, float *live, size_t live_width);
