// Attention over the paged cache. A page is one chunk, and a query folds its chunks left to right, so its
// result does not depend on what else is in the pass, or on which threads took the chunks.
#include "model/layers/attention.h"

#include "base/elementary.h"
#include "kernel/quant_cache.h"
#include "model/gather.h"

#include <math.h>
#include <string.h>

typedef struct {
    const wf_pass *pass;
    const wf_attention *attention;
    size_t group;               // query heads for each key head
    size_t n_runs;              // for each key head
    size_t first_head, n_heads; // the key heads that this rank takes
    size_t value_stride;
    // If threads share rows: the chunks in a piece, and each key head's pieces and floats of chunk_states.
    size_t piece_chunks, n_pieces, n_floats;
    // If that is still too few items: the parts into which the queries of a piece are cut, those of a fold,
    // and the values of one query's fold.
    size_t piece_parts, fold_parts, fold_slices;
    bool stores; // the one item that reads a key head's last chunk stores it first, which saves a barrier
} attending;

// The queries of a run. Both ends of what they see rise from each query to the next.
typedef struct {
    const wf_query_run *run;
    size_t kv_head, count;
    size_t positions[WF_CHUNK_QUERIES];
    size_t first_seen[WF_CHUNK_QUERIES], last_seen[WF_CHUNK_QUERIES];
    size_t rows[WF_CHUNK_QUERIES], heads[WF_CHUNK_QUERIES];
} query_set;

static size_t first_seen(const wf_attention *a, const wf_row *row) {
    const size_t in_window = a->window && row->position >= a->window ? row->position + 1 - a->window : 0;
    return wf_max(in_window, row->first_seen);
}

// The model has yet to store the position from which a head that borrows its keys guesses.
static size_t last_seen(const wf_pass *p, const wf_attention *a, size_t row, size_t last_row) {
    return p->rows[a->bidirectional ? last_row : row].position - (a->is_in_head && a->borrowed);
}

// Whether a fold starts as the state of chunk 0.
static bool starts_at_first_chunk(const wf_attention *a) { return !a->window && !a->sinks && !a->is_in_head; }

static void find_queries(query_set *set, const attending *job, const wf_query_run *run, size_t kv_head) {
    set->run = run;
    set->kv_head = kv_head;
    set->count = 0;
    do {
        const size_t q = set->count, row = (run->first + q) / job->group;
        set->rows[q] = row;
        set->heads[q] = kv_head * job->group + (run->first + q) % job->group;
        set->positions[q] = job->pass->rows[row].position;
        set->first_seen[q] = first_seen(job->attention, &job->pass->rows[row]);
        set->last_seen[q] = last_seen(job->pass, job->attention, row, run->last_row);
    } while (++set->count < run->count);
}

static float query_scale(const wf_attention *a, size_t position) {
    if (a->growth == 0) return a->scale;
    const size_t n_periods = position / a->growth_period;
    return (float)(a->scale * (1 + a->growth * wf_log((double)(1 + n_periods))));
}

static const float *query_of(const attending *job, const query_set *set, size_t q) {
    const wf_attention *a = job->attention;
    return job->pass->qkv + set->rows[q] * a->qkv_width + set->heads[q] * wf_query_stride(a);
}

// What an item takes of a set: some queries, with all their values; or some values of one query.
typedef struct {
    size_t first, end;
    size_t first_value, n_values;
} portion;

static portion cut_queries(const attending *job, const query_set *set, size_t part, size_t n_parts) {
    return (portion){set->count * part / n_parts, set->count * (part + 1) / n_parts, 0, job->value_stride};
}

static void prepare_queries(const attending *job, const wf_scratch *scratch, const query_set *set,
                            portion own) {
    const wf_attention *a = job->attention;
    for (size_t q = own.first; q < own.end; q++) {
        float *query = scratch->queries + q * a->key_size;
        const float *turned = query_of(job, set, q);
        if (job->stores) {
            turned = memcpy(query, turned, a->key_size * sizeof *query);
            wf_turn_query(job->pass, a, query);
        }
        job->pass->ops->scale.run(query, turned, a->key_size, query_scale(a, set->positions[q]));
        if (job->pass->cache->key_type == WF_Q8_0)
            wf_round_query(scratch->quant_queries + q * wf_key_groups(a->key_size), query, a->key_size);
    }
}

// Goes through some chunks of a run, with the queries `first` to `end` that see the one at hand.
typedef struct {
    size_t chunk, next_chunk, end_chunk;
    size_t first, end;
} walk;

static walk walk_over(size_t first_chunk, size_t n_chunks) {
    return (walk){.next_chunk = first_chunk, .end_chunk = first_chunk + n_chunks};
}

// No query sees a chunk if the rows that did were dropped.
static bool step(walk *w, const query_set *set) {
    while (w->next_chunk < w->end_chunk) {
        w->chunk = w->next_chunk++;
        while (w->first < set->count && set->last_seen[w->first] < w->chunk * WF_CHUNK) w->first++;
        while (w->end < set->count && set->first_seen[w->end] < w->next_chunk * WF_CHUNK) w->end++;
        if (w->first < w->end) return true;
    }
    return false;
}

// The same step, for those of its queries that are in the portion. There may be none.
static walk narrow(walk w, portion own) {
    w.first = wf_max(w.first, own.first);
    w.end = wf_min(w.end, own.end);
    return w;
}

static void attend_chunk(const wf_attention_state *out, const attending *job, const wf_scratch *scratch,
                         const query_set *set, wf_head_place place, const walk *w) {
    const wf_pass *p = job->pass;
    const wf_attention *a = job->attention;
    const size_t start = w->chunk * WF_CHUNK;
    uint8_t n_visible[WF_CHUNK_QUERIES], n_expired[WF_CHUNK_QUERIES];
    float slopes[WF_CHUNK_QUERIES], offsets[WF_CHUNK_QUERIES];
    for (size_t q = w->first; q < w->end; q++)
        n_visible[q - w->first] = (uint8_t)wf_min(set->last_seen[q] - start + 1, WF_CHUNK);
    const bool expires = set->first_seen[w->end - 1] > start;
    for (size_t q = w->first; expires && q < w->end; q++)
        n_expired[q - w->first] = (uint8_t)(wf_max(set->first_seen[q], start) - start);
    for (size_t q = w->first; a->slopes && q < w->end; q++) {
        slopes[q - w->first] = a->slopes[set->heads[q]];
        offsets[q - w->first] = (float)set->positions[q] - (float)start;
    }
    const wf_span *span = &p->rows[set->rows[0]].spans[w->chunk];
    const uint8_t *page = wf_head_page(place, span);
    const uint8_t *next =
        set->last_seen[w->end - 1] >= start + WF_CHUNK ? wf_head_page(place, span + 1) : NULL;
    p->ops->attend.run(
        out, &(wf_chunk){.queries = scratch->queries + w->first * a->key_size,
                         .n_visible = n_visible,
                         .n_expired = expires ? n_expired : NULL,
                         .slopes = a->slopes ? slopes : NULL,
                         .offsets = offsets,
                         .keys = page + place.keys,
                         .values = page + place.values,
                         .key_type = p->cache->key_type,
                         .value_type = p->cache->value_type,
                         .n_queries = w->end - w->first,
                         .key_size = a->key_size,
                         .value_size = job->value_stride,
                         .next_keys = next ? next + place.keys : NULL,
                         .next_values = next ? next + place.values : NULL,
                         .quant_queries = scratch->quant_queries + w->first * wf_key_groups(a->key_size),
                         .products = p->net->kernels.cache_products});
}

// The state before any position: a sink, or nothing.
static void start_fold(const wf_attention_state *total, const attending *job, const query_set *set) {
    const wf_attention *a = job->attention;
    for (size_t q = 0; q < set->count; q++) {
        total->max[q] = a->sinks ? a->sinks[set->heads[q]] : -INFINITY;
        total->sum[q] = a->sinks ? 1 : 0;
    }
    memset(total->values, 0, set->count * job->value_stride * sizeof(float));
}

static wf_attention_state state_from(wf_attention_state s, const attending *job, size_t query, portion own) {
    return (wf_attention_state){s.max + query, s.sum + query,
                                s.values + query * job->value_stride + own.first_value};
}

static void fold_chunk(const wf_attention_state *total, const attending *job, const wf_attention_state *next,
                       const walk *w, portion own) {
    const wf_attention_state seen = state_from(*total, job, w->first, own);
    const size_t n = w->end - w->first;
    if (w->chunk == 0 && starts_at_first_chunk(job->attention)) {
        memcpy(seen.max, next->max, n * sizeof(float));
        memcpy(seen.sum, next->sum, n * sizeof(float));
        memcpy(seen.values, next->values, n * own.n_values * sizeof(float));
    } else {
        job->pass->ops->fold.run(&seen, next, n, own.n_values);
    }
}

static void finish_fold(const wf_attention_state *total, const attending *job, const query_set *set,
                        portion own) {
    const wf_pass *p = job->pass;
    const wf_attention *a = job->attention;
    const size_t at = own.first_value, n = wf_min(own.n_values, a->value_size - at);
    for (size_t q = own.first; q < own.end; q++) {
        float *out = p->attended + (set->rows[q] * a->n_heads + set->heads[q]) * a->value_size + at;
        p->ops->scale.run(out, total->values + q * job->value_stride + at, n, 1 / total->sum[q]);
        if (a->gated) p->ops->sigmoid_gate.run(out, query_of(job, set, q) + a->key_size + at, out, n);
    }
}

static size_t state_floats(const attending *job, const wf_query_run *run) {
    return run->count * job->value_stride + wf_round_up(2 * run->count, WF_PARTIALS);
}

static wf_attention_state shared_state(const attending *job, const query_set *set, size_t chunk) {
    float *values = job->pass->chunk_states + (set->kv_head - job->first_head) * job->n_floats +
                    set->run->first_state + (chunk - set->run->first_chunk) * state_floats(job, set->run);
    float *max = values + set->count * job->value_stride;
    return (wf_attention_state){max, max + set->count, values};
}

// The last piece is never cut, since it may store.
static size_t piece_items(const attending *job) { return (job->n_pieces - 1) * job->piece_parts + 1; }

// Some chunks of a row that threads share.
static void piece_item(void *context, size_t item, size_t thread) {
    const attending *job = context;
    const wf_pass *p = job->pass;
    const size_t index = item % piece_items(job), piece = index / job->piece_parts;
    const bool is_last = piece + 1 == job->n_pieces;
    const wf_query_run *run = p->runs + job->n_runs - 1;
    while (run->first_piece > piece) run--;
    query_set set;
    find_queries(&set, job, run, job->first_head + item / piece_items(job));
    const portion own = cut_queries(job, &set, index % job->piece_parts, is_last ? 1 : job->piece_parts);
    if (job->stores && is_last) wf_store_head(p, job->attention, set.kv_head, thread);
    prepare_queries(job, &p->scratch[thread], &set, own);
    const wf_head_place place = wf_place_head(p->cache, job->attention, set.kv_head);
    const size_t n_before = (piece - run->first_piece) * job->piece_chunks;
    walk w = walk_over(run->first_chunk + n_before, wf_min(job->piece_chunks, run->n_chunks - n_before));
    while (step(&w, &set)) {
        const walk here = narrow(w, own);
        if (here.first >= here.end) continue;
        const wf_attention_state out =
            state_from(shared_state(job, &set, w.chunk), job, here.first - w.first, own);
        attend_chunk(&out, job, &p->scratch[thread], &set, place, &here);
    }
}

// Folds the chunks that the pieces have left.
static void fold_item(void *context, size_t item, size_t thread) {
    const attending *job = context;
    const wf_attention_state *total = &job->pass->scratch[thread].total;
    const size_t slice = item % job->fold_slices, part = item / job->fold_slices % job->fold_parts;
    const size_t index = item / job->fold_slices / job->fold_parts, n_lines = job->value_stride / WF_PARTIALS;
    query_set set;
    find_queries(&set, job, &job->pass->runs[index % job->n_runs], job->first_head + index / job->n_runs);
    portion own = cut_queries(job, &set, part, job->fold_parts);
    own.first_value = n_lines * slice / job->fold_slices * WF_PARTIALS;
    own.n_values = n_lines * (slice + 1) / job->fold_slices * WF_PARTIALS - own.first_value;
    if (!starts_at_first_chunk(job->attention)) start_fold(total, job, &set);
    for (walk w = walk_over(set.run->first_chunk, set.run->n_chunks); step(&w, &set);) {
        const walk here = narrow(w, own);
        if (here.first >= here.end) continue;
        const wf_attention_state next =
            state_from(shared_state(job, &set, w.chunk), job, here.first - w.first, own);
        fold_chunk(total, job, &next, &here, own);
    }
    finish_fold(total, job, &set, own);
}

// All chunks of a run.
static void run_item(void *context, size_t item, size_t thread) {
    const attending *job = context;
    const wf_pass *p = job->pass;
    const wf_attention *a = job->attention;
    const wf_scratch *scratch = &p->scratch[thread];
    if (job->stores) wf_store_head(p, a, item, thread);
    query_set set;
    find_queries(&set, job, &p->runs[item % job->n_runs], job->first_head + item / job->n_runs);
    const portion all = cut_queries(job, &set, 0, 1);
    prepare_queries(job, scratch, &set, all);
    const wf_head_place place = wf_place_head(p->cache, a, set.kv_head);
    if (!starts_at_first_chunk(a)) start_fold(&scratch->total, job, &set);
    for (walk w = walk_over(set.run->first_chunk, set.run->n_chunks); step(&w, &set);) {
        attend_chunk(&scratch->chunk, job, scratch, &set, place, &w);
        fold_chunk(&scratch->total, job, &scratch->chunk, &w, all);
    }
    finish_fold(&scratch->total, job, &set, all);
}

static void find_runs(attending *job) {
    const wf_pass *p = job->pass;
    for (const wf_row_run *s = p->sequences; s < p->sequences + p->n_sequences; s++) {
        const size_t end = s->end * job->group;
        for (size_t first = s->first * job->group; first < end; first += WF_CHUNK_QUERIES) {
            const size_t count = wf_min(WF_CHUNK_QUERIES, end - first);
            const size_t from = first_seen(job->attention, &p->rows[first / job->group]) / WF_CHUNK;
            const size_t to =
                last_seen(p, job->attention, (first + count - 1) / job->group, s->end - 1) / WF_CHUNK;
            p->runs[job->n_runs++] = (wf_query_run){.first = first,
                                                    .count = count,
                                                    .last_row = s->end - 1,
                                                    .first_chunk = from,
                                                    .n_chunks = to + 1 - from};
        }
    }
}

// Every rank has the whole cache, so they can all take every head. They share the heads if the work is worth
// an exchange.
static bool share_heads(attending *job) {
    enum { LEAST_MACS = 1 << 19 }; // for each thread
    const wf_pass *p = job->pass;
    const wf_attention *a = job->attention;
    const wf_team *team = p->net->team;
    job->n_heads = a->n_kv_heads;
    if (!team || a->n_kv_heads == 1) return false;
    size_t work = 0;
    for (const wf_query_run *run = p->runs; run < p->runs + job->n_runs; run++)
        work += run->n_chunks * run->count;
    if (work * WF_CHUNK * a->n_kv_heads * (a->key_size + a->value_size) < LEAST_MACS * p->n_leader_threads)
        return false;
    job->first_head = wf_rank_start(team, team->rank, a->n_kv_heads);
    job->n_heads = wf_rank_start(team, team->rank + 1, a->n_kv_heads) - job->first_head;
    return true;
}

// Cuts pieces and folds further, until each of the two jobs has an item for every thread.
static void share_queries(attending *job, size_t n_threads) {
    const size_t n_each = wf_div_up(n_threads, job->n_heads), n_folds = wf_div_up(n_each, job->n_runs);
    size_t most_queries = 1;
    for (size_t i = 0; i < job->n_runs; i++) most_queries = wf_max(most_queries, job->pass->runs[i].count);
    job->piece_parts = 1;
    while (job->n_runs == 1 && job->piece_parts < most_queries && piece_items(job) < n_each)
        job->piece_parts++;
    job->fold_parts = wf_min(n_folds, most_queries);
    job->fold_slices = wf_min(most_queries > 1 ? wf_div_up(n_folds, most_queries) : n_folds,
                              job->value_stride / WF_PARTIALS);
}

// Cuts the runs into pieces, if whole ones would leave threads idle for longer than a second job takes.
static void share_rows(attending *job) {
    enum { LEAST_SAVING = 8, USUAL_PIECE = 4, PIECES_PER_THREAD = 4 }; // work counts chunks times queries
    const wf_pass *p = job->pass;
    const size_t n_threads = wf_pool_working_threads(p->pool), n_kv_heads = job->n_heads;
    size_t work = 0, longest = 0, n_chunks = 0;
    for (wf_query_run *run = p->runs; run < p->runs + job->n_runs; run++) {
        work += n_kv_heads * run->n_chunks * run->count;
        longest = wf_max(longest, run->n_chunks * run->count);
        n_chunks += n_kv_heads * run->n_chunks;
        run->first_state = job->n_floats;
        job->n_floats += run->n_chunks * state_floats(job, run);
    }
    if (work == 0 || job->n_floats > p->n_chunk_floats / n_kv_heads) return;
    const size_t even = work / n_threads;
    if (wf_round_up(wf_max(even, 1), longest) < even + even / 4 + LEAST_SAVING) return;
    job->piece_chunks =
        wf_max(wf_item_size(p, n_chunks, 1, USUAL_PIECE), n_chunks / (PIECES_PER_THREAD * n_threads));
    for (wf_query_run *run = p->runs; run < p->runs + job->n_runs; run++) {
        run->first_piece = job->n_pieces;
        job->n_pieces += wf_div_up(run->n_chunks, job->piece_chunks);
    }
    if (job->n_pieces == job->n_runs)
        job->n_pieces = 0;
    else
        share_queries(job, n_threads);
}

// The bytes are those of the cache that some query sees, each counted once.
static void count_work(wf_profile_entry *op, const wf_pass *p, const wf_attention *a, size_t n_kv_heads) {
    size_t n_seen = 0, n_read = 0;
    for (const wf_row_run *s = p->sequences; s < p->sequences + p->n_sequences; s++) {
        for (size_t r = s->first; r < s->end; r++)
            n_seen += last_seen(p, a, r, s->end - 1) + 1 - first_seen(a, &p->rows[r]);
        n_read += p->rows[s->end - 1].position + 1 - first_seen(a, &p->rows[s->first]);
    }
    const wf_cached heads = wf_cached_heads(n_kv_heads, a->key_size, a->value_size);
    op->macs = (double)n_seen * (double)(a->n_heads * n_kv_heads * (a->key_size + a->value_size)) /
               (double)a->n_kv_heads;
    op->bytes = (double)n_read * (double)wf_cached_bytes(p->cache, heads) / WF_CHUNK;
}

void wf_attend_projected(wf_pass *p, const wf_attention *a) {
    const bool is_one_row = p->n_rows == 1 && p->rows[0].wants_logits; // and it is not dropped
    if (!is_one_row) wf_store_heads(p, a);
    if (!a->bidirectional) wf_pass_stored(p, a->layer, p->qkv, a->qkv_width);
    attending job = {.pass = p,
                     .attention = a,
                     .group = a->n_heads / a->n_kv_heads,
                     .value_stride = wf_value_stride(a->value_size)};
    find_runs(&job);
    const bool is_shared = share_heads(&job);
    share_rows(&job);
    job.stores = is_one_row && !is_shared && job.n_runs == 1;
    if (is_one_row && !job.stores) wf_store_heads(p, a);
    const bool has_quants = p->cache->key_type == WF_Q8_0;
    wf_profile_entry op = {.op = "attention",
                           .kernel =
                               has_quants ? p->net->kernels.cache_products->score.name : p->ops->attend.name};
    if (p->profile) count_work(&op, p, a, job.n_heads);
    if (job.n_pieces) {
        wf_pass_run(p, piece_item, &job, job.n_heads * piece_items(&job), &op);
        op = (wf_profile_entry){.op = "attention_fold",
                                .kernel = p->ops->fold.name,
                                .bytes = (double)(job.n_heads * job.n_floats * sizeof(float))};
        wf_pass_run(p, fold_item, &job, job.n_heads * job.n_runs * job.fold_parts * job.fold_slices, &op);
    } else {
        wf_pass_run(p, run_item, &job, job.n_heads * job.n_runs, &op);
    }
    const size_t width = a->n_heads * a->value_size;
    if (is_shared)
        wf_gather_columns(p, (wf_patch){p->attended, p->n_rows, width, width}, width / a->n_kv_heads);
}

void wf_attend(wf_pass *p, wf_input in, const wf_attention *a) {
    wf_project_parts(p, "attn_qkv", p->qkv, in, a->parts, a->n_parts);
    wf_attend_projected(p, a);
}

void wf_attend_add(wf_pass *p, wf_input in, const wf_attention *a) {
    wf_attend(p, in, a);
    wf_project_add(p, "attn_output", p->x, wf_plain(p, p->attended), a->output);
}
