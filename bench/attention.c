// Times attention alone, on one thread and over a cache far larger than the CPU's, and prints its rates.
// `weft-limits -t 1` gives the limits that they are shares of.
//
//   build/weft-attention [DEPTH [LEVEL]]
#include "model/layers/attention.h"
#include "base/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CACHE_BYTES = 128 << 20, MOST_ROWS = 48, MOST_LAYERS = 16, ROUNDS = 6, N_TYPES = 2 };
static const wf_type TYPES[N_TYPES] = {WF_F16, WF_Q8_0};

typedef struct {
    const char *name;
    size_t n_heads, n_kv_heads, head_size;
} shape;

typedef struct {
    wf_network net;
    wf_attention layers[MOST_LAYERS];
    wf_cache cache;
    wf_pass pass;
    wf_span *spans;
    size_t depth, n_spans, n_calls;
} subject;

static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void describe(subject *s, const shape *of) {
    const size_t layer_bytes = s->depth * of->n_kv_heads * of->head_size * 4;
    s->net.shape.n_layers = wf_min(MOST_LAYERS, wf_div_up(CACHE_BYTES, layer_bytes));
    for (size_t i = 0; i < s->net.shape.n_layers; i++) {
        s->layers[i] = (wf_attention){.n_heads = of->n_heads,
                                      .n_kv_heads = of->n_kv_heads,
                                      .key_size = of->head_size,
                                      .value_size = of->head_size,
                                      .scale = 1 / sqrtf((float)of->head_size),
                                      .qkv_width = (of->n_heads + 2 * of->n_kv_heads) * of->head_size};
        wf_reserve_attention(&s->net.needs, &s->layers[i]);
    }
    s->net.needs.last_storing_layer = SIZE_MAX; // so that no row is dropped
}

static void set_rows(subject *s, size_t first_position, size_t n_rows) {
    for (size_t r = 0; r < n_rows; r++)
        s->pass.rows[r] = (wf_row){.spans = s->spans, .position = first_position + r};
    s->pass.n_rows = n_rows;
    s->pass.sequences[0] = (wf_row_run){0, n_rows};
    s->pass.n_sequences = 1;
}

static weft_status open_subject(subject *s, wf_type type, wf_pool *pool, weft_error *err) {
    s->n_spans = wf_div_up(s->depth + MOST_ROWS, WF_CHUNK);
    wf_cache_init(&s->cache, &s->net, s->n_spans * WF_CHUNK, type, type);
    WF_TRY(wf_pass_init(&s->pass, &s->net, pool, &s->cache, WF_CHUNK, err));
    WF_TRY(wf_page_reserve(&s->cache.whole, s->n_spans, err));
    s->spans = calloc(s->n_spans, sizeof *s->spans);
    if (!s->spans) return wf_fail_memory(err, "for the pages");
    uint64_t seed = 1;
    for (size_t i = 0; i < WF_CHUNK * s->net.needs.qkv; i++)
        s->pass.qkv[i] = (float)(4 * wf_random_unit(&seed) - 2);
    wf_page_own(&s->spans[0].whole, &s->cache.whole);
    set_rows(s, 0, WF_CHUNK);
    for (size_t i = 0; i < s->net.shape.n_layers; i++) wf_store_heads(&s->pass, &s->layers[i]);
    for (size_t i = 1; i < s->n_spans; i++) { // owning a shared page copies it
        s->spans[i].whole = wf_page_share(s->spans[0].whole);
        wf_page_own(&s->spans[i].whole, &s->cache.whole);
    }
    return WEFT_OK;
}

static void close_subject(subject *s) {
    for (size_t i = 0; s->spans && i < s->n_spans; i++) wf_page_release(&s->spans[i].whole);
    free(s->spans);
    wf_pass_free(&s->pass);
    wf_cache_free(&s->cache);
}

// Each call takes the next layer, which is in no cache.
static double time_layer(subject *s, size_t n_rows) {
    set_rows(s, s->depth, n_rows);
    const double start = thread_seconds();
    wf_attend_projected(&s->pass, &s->layers[s->n_calls++ % s->net.shape.n_layers]);
    return thread_seconds() - start;
}

static void print_rates(subject subjects[N_TYPES], const shape *of, size_t n_rows) {
    double best[N_TYPES] = {INFINITY, INFINITY};
    for (size_t round = 0; round < ROUNDS * wf_div_up(4, n_rows); round++)
        for (size_t t = 0; t < N_TYPES; t++) best[t] = fmin(best[t], time_layer(&subjects[t], n_rows));
    const double n_seen = (double)subjects->depth + (double)(n_rows + 1) / 2;
    const double macs = n_seen * (double)(n_rows * of->n_heads * 2 * of->head_size);
    printf("| %-12s | %4zu |", of->name, n_rows);
    for (const subject *s = subjects; s < subjects + N_TYPES; s++) {
        const double bytes =
            n_seen / WF_CHUNK * (double)s->cache.whole.page_bytes / (double)s->net.shape.n_layers;
        printf(" %11.1f | %9.1f |", 1e-9 * macs / best[s - subjects], 1e-9 * bytes / best[s - subjects]);
    }
    printf("\n");
}

static weft_status measure(const shape *of, size_t depth, const char *isa, wf_pool *pool, weft_error *err) {
    static const size_t ROWS[] = {1, 2, 3, 4, 8, 16, MOST_ROWS};
    subject subjects[N_TYPES] = {{.depth = depth}, {.depth = depth}};
    weft_status status = WEFT_OK;
    for (size_t t = 0; t < N_TYPES && status == WEFT_OK; t++) {
        describe(&subjects[t], of);
        status = wf_kernels_init(&subjects[t].net.kernels, isa, err);
        if (status == WEFT_OK) status = open_subject(&subjects[t], TYPES[t], pool, err);
    }
    for (size_t i = 0; i < WF_COUNT(ROWS) && status == WEFT_OK; i++) print_rates(subjects, of, ROWS[i]);
    for (size_t t = 0; t < N_TYPES; t++) close_subject(&subjects[t]);
    return status;
}

int main(int argc, char **argv) {
    static const shape SHAPES[] = {{"Llama-3.2-1B", 32, 8, 64}, {"Qwen3-0.6B", 16, 8, 128}};
    char *rest = "";
    const long depth = argc > 1 ? strtol(argv[1], &rest, 10) : 4096;
    if (argc > 3 || *rest || depth < 1 || depth > 1 << 20) {
        fprintf(stderr, "usage: weft-attention [DEPTH [LEVEL]]\n");
        return 2;
    }
    wf_pool *pool;
    weft_error err;
    weft_status status = wf_pool_new(&pool, 1, &err);
    printf("| heads        | rows | f16, GMAC/s | f16, GB/s | q8_0, GMAC/s | q8_0, GB/s |\n"
           "|---|--:|--:|--:|--:|--:|\n");
    for (size_t i = 0; i < WF_COUNT(SHAPES) && status == WEFT_OK; i++)
        status = measure(&SHAPES[i], (size_t)depth, argc > 2 ? argv[2] : NULL, pool, &err);
    wf_pool_free(pool);
    if (status != WEFT_OK) fprintf(stderr, "weft-attention: %s\n", err.message);
    return status != WEFT_OK;
}
