// Times weft's norms beside ggml's on one thread, in alternation.
//
//   build/weft-norms PATH/libggml-cpu.so [LEVEL]
//
// ggml's op only normalises, while weft's also applies the gain and the bias.
#include "base/clock.h"
#include "base/random.h"
#include "cli/commands/bench/statistics.h"
#include "kernel/kernels.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { N_ROWS = 16, LONGEST_ROW = 4096, N_CALLS = 200, N_PAIRS = 100 };
static const float EPS = 1e-5f;

typedef struct {
    size_t n_bytes;
    void *memory;
    bool no_alloc;
} ggml_options;

// The little of ggml's C interface that this needs.
static struct {
    void *(*init)(ggml_options options);
    void *(*new_tensor_2d)(void *context, int type, int64_t n_cols, int64_t n_rows);
    float *(*get_data)(const void *tensor);
    void *(*norm_inplace)(void *context, void *x, float eps);
    void *(*rms_norm_inplace)(void *context, void *x, float eps);
    void *(*new_graph)(void *context);
    void (*build_forward_expand)(void *graph, void *tensor);
    int (*graph_compute_with_ctx)(void *context, void *graph, int n_threads);
} ggml;

#define LOAD(library, name) (*(void **)&ggml.name = dlsym(library, "ggml_" #name))

static bool load_ggml(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    return library && LOAD(library, init) && LOAD(library, new_tensor_2d) && LOAD(library, get_data) &&
           LOAD(library, norm_inplace) && LOAD(library, rms_norm_inplace) && LOAD(library, new_graph) &&
           LOAD(library, build_forward_expand) && LOAD(library, graph_compute_with_ctx);
}

typedef struct {
    const wf_vector_ops *ops;
    void *context, *graph;
    const float *x;
    size_t n;
    bool centred;
} trial;

static _Alignas(64) float out[N_ROWS * LONGEST_ROW], ones[LONGEST_ROW], zeros[LONGEST_ROW];

static double time_weft(const trial *t) {
    const double start = wf_seconds();
    for (size_t i = 0; i < (size_t)N_CALLS * N_ROWS; i++) {
        const size_t at = i % N_ROWS * t->n;
        if (t->centred)
            t->ops->layer_norm.run(out + at, t->x + at, ones, zeros, t->n, EPS);
        else
            t->ops->rms_norm.run(out + at, t->x + at, ones, t->n, EPS);
    }
    return wf_seconds() - start;
}

static double time_ggml(const trial *t) {
    const double start = wf_seconds();
    ggml.graph_compute_with_ctx(t->context, t->graph, 1);
    return wf_seconds() - start;
}

static bool compare(const wf_vector_ops *ops, bool centred, size_t n) {
    trial t = {.ops = ops, .n = n, .centred = centred};
    t.context = ggml.init((ggml_options){.n_bytes = (size_t)64 << 20});
    void *x = ggml.new_tensor_2d(t.context, WF_F32, (int64_t)n, N_ROWS);
    float *values = ggml.get_data(x);
    uint64_t seed = 1;
    for (size_t i = 0; i < n * N_ROWS; i++) values[i] = (float)wf_random_unit(&seed);
    t.x = values;
    // One graph of N_CALLS nodes spreads ggml's cost of starting. Each normalises the last one's rows in
    // place, so that they stay in the cache, as weft's do.
    void *result = ggml.new_tensor_2d(t.context, WF_F32, (int64_t)n, N_ROWS);
    memcpy(ggml.get_data(result), values, n * N_ROWS * sizeof *values);
    for (int i = 0; i < N_CALLS; i++)
        result = (centred ? ggml.norm_inplace : ggml.rms_norm_inplace)(t.context, result, EPS);
    t.graph = ggml.new_graph(t.context);
    ggml.build_forward_expand(t.graph, result);

    moments ratios = {0}, ours = {0}, theirs = {0};
    for (int i = 0; i < N_PAIRS; i++) {
        const double before = time_weft(&t), other = time_ggml(&t) + time_ggml(&t),
                     own = before + time_weft(&t);
        moments_add(&ratios, log(other / own));
        moments_add(&ours, own * 1e9 / (2.0 * N_CALLS * N_ROWS));
        moments_add(&theirs, other * 1e9 / (2.0 * N_CALLS * N_ROWS));
    }
    const ratio_estimate r = estimate_ratio(&ratios);
    printf("| %s | %zu | %.0f | %.0f | %.2f (%.2f to %.2f) |\n",
           centred ? ops->layer_norm.name : ops->rms_norm.name, n, ours.mean, theirs.mean, r.ratio, r.low,
           r.high);
    for (size_t i = 0; i < n * N_ROWS; i++)
        if (!(fabsf(out[i] - ggml.get_data(result)[i]) < 1e-3f)) return false;
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        fputs("usage: weft-norms PATH/libggml-cpu.so [LEVEL]\n", stderr);
        return 2;
    }
    wf_kernels k = {0};
    weft_error err;
    const char *problem = !load_ggml(argv[1])                             ? dlerror()
                          : wf_kernels_init(&k, argv[2], &err) != WEFT_OK ? err.message
                                                                          : NULL;
    for (size_t i = 0; i < LONGEST_ROW; i++) ones[i] = 1;
    if (!problem) puts("| kernel | row | weft, ns | ggml, ns | times as fast |\n|---|--:|--:|--:|--:|");
    for (int i = 0; i < 4 && !problem; i++)
        if (!compare(k.ops, i / 2, i % 2 ? LONGEST_ROW : 768)) problem = "the two results differ";
    if (problem) fprintf(stderr, "weft-norms: %s\n", problem);
    return problem != NULL;
}
