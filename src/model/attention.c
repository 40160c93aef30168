// Attention over the paged cache. A page is one chunk, and a query folds its chunks left to right, so its
// result does not depend on what else is in the pass.
#include "model/attention.h"

#include "base/elementary.h"

#include <math.h>
#include <string.h>

typedef struct {
    const wf_pass *pass;
    const wf_attention *attention;
    size_t group;  // query heads for each key head
    size_t n_runs; // for each key head
} attending;

// The queries of an item. Both ends of what they see rise from each query to the next.
typedef struct {
    size_t count;
    size_t positions[WF_CHUNK_QUERIES];
    size_t first_seen[WF_CHUNK_QUERIES], last_seen[WF_CHUNK_QUERIES];
    size_t rows[WF_CHUNK_QUERIES], heads[WF_CHUNK_QUERIES];
} query_set;

static size_t first_seen(const wf_attention *a, size_t position) {
    return a->window && position >= a->window ? position + 1 - a->window : 0;
}

static size_t last_seen(const wf_pass *p, const wf_attention *a, size_t row, size_t last_row) {
    return p->rows[a->bidirectional ? last_row : row].position;
}

static float query_scale(const wf_attention *a, size_t position) {
    if (a->growth == 0) return a->scale;
    const size_t n_periods = position / a->growth_period;
    return (float)(a->scale * (1 + a->growth * wf_log((double)(1 + n_periods))));
}

static wf_attention_state state_from(const wf_attention_state *s, size_t query, size_t value_stride) {
    return (wf_attention_state){s->max + query, s->sum + query, s->values + query * value_stride};
}

// The state before any position: a sink, or nothing.
static void start_fold(const wf_attention_state *total, const wf_attention *a, const query_set *set) {
    for (size_t q = 0; q < set->count; q++) {
        total->max[q] = a->sinks ? a->sinks[set->heads[q]] : -INFINITY;
        total->sum[q] = a->sinks ? 1 : 0;
    }
    memset(total->values, 0, set->count * wf_value_stride(a->value_size) * sizeof(float));
}

// What queries `first` to `end` see of the chunk at `start`.
typedef struct {
    uint8_t n_visible[WF_CHUNK_QUERIES], n_expired[WF_CHUNK_QUERIES];
    float slopes[WF_CHUNK_QUERIES], offsets[WF_CHUNK_QUERIES];
} chunk_view;

static void view_chunk(chunk_view *view, const wf_attention *a, const query_set *set, size_t first,
                       size_t end, size_t start) {
    for (size_t q = first; q < end; q++)
        view->n_visible[q - first] = (uint8_t)wf_min(set->last_seen[q] - start + 1, WF_CHUNK);
    for (size_t q = first; a->window && q < end; q++)
        view->n_expired[q - first] = (uint8_t)(wf_max(set->first_seen[q], start) - start);
    for (size_t q = first; a->slopes && q < end; q++) {
        view->slopes[q - first] = a->slopes[set->heads[q]];
        view->offsets[q - first] = (float)set->positions[q] - (float)start;
    }
}

// Leaves in scratch->total the attention of the queries, which are in scratch->queries.
static void fold_chunks(const attending *job, const wf_scratch *scratch, const query_set *set,
                        size_t kv_head) {
    const wf_pass *p = job->pass;
    const wf_attention *a = job->attention;
    const wf_span *spans = p->rows[set->rows[0]].spans;
    chunk_view view;
    wf_chunk chunk = {.key_type = p->cache->key_type,
                      .value_type = p->cache->value_type,
                      .key_size = a->key_size,
                      .value_size = wf_value_stride(a->value_size),
                      .n_visible = view.n_visible,
                      .n_expired = a->window ? view.n_expired : NULL,
                      .slopes = a->slopes ? view.slopes : NULL,
                      .offsets = view.offsets};
    const bool first_chunk_starts = !a->window && !a->sinks;
    if (!first_chunk_starts) start_fold(&scratch->total, a, set);
    for (size_t start = set->first_seen[0] / WF_CHUNK * WF_CHUNK, first = 0, end = 0;; start += WF_CHUNK) {
        while (first < set->count && set->last_seen[first] < start) first++;
        while (end < set->count && set->first_seen[end] < start + WF_CHUNK) end++;
        if (first == set->count) return;
        if (first == end) continue; // the rows between were dropped
        view_chunk(&view, a, set, first, end, start);
        const wf_cached_head cached = wf_find_head(p->cache, a, &spans[start / WF_CHUNK], kv_head);
        chunk.keys = cached.keys;
        chunk.values = cached.values;
        chunk.queries = scratch->queries + first * chunk.key_size;
        chunk.n_queries = end - first;
        const bool starts = first_chunk_starts && start == 0;
        p->ops->attend.run(starts ? &scratch->total : &scratch->chunk, &chunk);
        const wf_attention_state total = state_from(&scratch->total, first, chunk.value_size);
        if (!starts) p->ops->fold.run(&total, &scratch->chunk, chunk.n_queries, chunk.value_size);
    }
}

static const float *query_of(const attending *job, const query_set *set, size_t q) {
    const wf_attention *a = job->attention;
    return job->pass->qkv + set->rows[q] * a->qkv_width + set->heads[q] * wf_query_stride(a);
}

static void attend_item(void *context, size_t item, size_t thread) {
    const attending *job = context;
    const wf_pass *p = job->pass;
    const wf_attention *a = job->attention;
    const wf_scratch *scratch = &p->scratch[thread];
    const wf_query_run run = p->runs[item % job->n_runs];
    const size_t kv_head = item / job->n_runs;
    query_set set;
    set.count = 0;
    do {
        const size_t q = set.count, row = (run.first + q) / job->group;
        set.rows[q] = row;
        set.heads[q] = kv_head * job->group + (run.first + q) % job->group;
        set.positions[q] = p->rows[row].position;
        set.first_seen[q] = first_seen(a, set.positions[q]);
        set.last_seen[q] = last_seen(p, a, row, run.last_row);
        p->ops->scale.run(scratch->queries + q * a->key_size, query_of(job, &set, q), a->key_size,
                          query_scale(a, set.positions[q]));
    } while (++set.count < run.count);
    fold_chunks(job, scratch, &set, kv_head);
    for (size_t q = 0; q < set.count; q++) {
        float *out = p->attended + (set.rows[q] * a->n_heads + set.heads[q]) * a->value_size;
        p->ops->scale.run(out, scratch->total.values + q * wf_value_stride(a->value_size), a->value_size,
                          1 / scratch->total.sum[q]);
        if (a->gated) p->ops->sigmoid_gate.run(out, query_of(job, &set, q) + a->key_size, out, a->value_size);
    }
}

static size_t find_runs(wf_pass *p, size_t group) {
    size_t n_runs = 0;
    for (const wf_row_run *s = p->sequences; s < p->sequences + p->n_sequences; s++)
        for (size_t first = s->first * group; first < s->end * group; first += WF_CHUNK_QUERIES)
            p->runs[n_runs++] =
                (wf_query_run){first, wf_min(WF_CHUNK_QUERIES, s->end * group - first), s->end - 1};
    return n_runs;
}

static double count_macs(const wf_pass *p, const wf_attention *a) {
    size_t n_seen = 0;
    for (const wf_row_run *s = p->sequences; s < p->sequences + p->n_sequences; s++)
        for (size_t r = s->first; r < s->end; r++)
            n_seen += last_seen(p, a, r, s->end - 1) + 1 - first_seen(a, p->rows[r].position);
    return (double)n_seen * (double)(a->n_heads * (a->key_size + a->value_size));
}

void wf_attend_projected(wf_pass *p, const wf_attention *a) {
    wf_store_heads(p, a);
    if (!a->bidirectional) wf_pass_stored(p, a->layer, p->qkv, a->qkv_width);
    attending job = {.pass = p, .attention = a, .group = a->n_heads / a->n_kv_heads};
    job.n_runs = find_runs(p, job.group);
    wf_profile_entry op = {
        .op = "attention", .kernel = p->ops->attend.name, .macs = p->profile ? count_macs(p, a) : 0};
    wf_pass_run(p, attend_item, &job, a->n_kv_heads * job.n_runs, &op);
}

void wf_attend(wf_pass *p, wf_input in, const wf_attention *a) {
    wf_project_parts(p, "attn_qkv", p->qkv, in, a->parts, a->n_parts);
    wf_attend_projected(p, a);
}

void wf_attend_add(wf_pass *p, wf_input in, const wf_attention *a) {
    wf_attend(p, in, a);
    wf_project_add(p, "attn_output", p->x, wf_plain(p, p->attended), a->output);
}
