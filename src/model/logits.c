#include "model/logits.h"

#include "base/floats.h"

#include <stdatomic.h>
#include <string.h>

enum { LEAST_SHARED = 1 << 14 }; // fewer logits take less time than a barrier

typedef struct sweep sweep;
struct sweep {
    void (*run)(sweep *s, size_t first, size_t n);
    const wf_vector_ops *ops;
    float *out;
    const float *logits;
    size_t n, n_items;
    float cap;
    atomic_bool has_non_finite;
};

static void sweep_item(void *context, size_t item, size_t thread) {
    (void)thread;
    sweep *s = context;
    const size_t n_stretches = wf_div_up(s->n, WF_STRETCH),
                 first = n_stretches * item / s->n_items * WF_STRETCH;
    s->run(s, first, wf_min(n_stretches * (item + 1) / s->n_items * WF_STRETCH, s->n) - first);
}

static void run_sweep(wf_pass *p, sweep *s, const char *op, const char *kernel) {
    s->n_items = s->n < LEAST_SHARED ? 1 : wf_min(wf_pool_working_threads(p->pool), s->n / WF_STRETCH);
    wf_pass_run(p, sweep_item, s, s->n_items,
                &(wf_profile_entry){.op = op, .kernel = kernel, .bytes = (double)(s->n * sizeof(float))});
}

static void cap_part(sweep *s, size_t first, size_t n) {
    s->ops->soft_cap.run(s->out + first, s->out + first, n, s->cap);
}

void wf_cap_logits(wf_pass *p, size_t n_rows, float cap) {
    sweep s = {.run = cap_part, .ops = p->ops, .out = p->logits, .n = n_rows * p->output->n_rows, .cap = cap};
    run_sweep(p, &s, "soft_cap", p->ops->soft_cap.name);
}

static void check_part(sweep *s, size_t first, size_t n) {
    if (!wf_all_finite(s->logits + first, n)) s->has_non_finite = true;
}

bool wf_logits_are_finite(wf_pass *p, const float *logits, size_t n) {
    sweep s = {.run = check_part, .logits = logits, .n = n};
    run_sweep(p, &s, "check_logits", "wf_all_finite");
    return !s.has_non_finite;
}

static void copy_part(sweep *s, size_t first, size_t n) {
    memcpy(s->out + first, s->logits + first, n * sizeof(float));
}

void wf_copy_logits(wf_pass *p, float *out, const float *logits, size_t n) {
    sweep s = {.run = copy_part, .logits = logits, .n = n};
    s.out = out;
    run_sweep(p, &s, "copy_logits", "copy");
}

// By halves, since compilers vectorise a maximum of floats only lane by lane.
static float stretch_max(const float *x) {
    enum { LANES = 32 };
    float tops[LANES];
    memcpy(tops, x, sizeof tops);
    for (size_t at = LANES; at < WF_STRETCH; at += LANES)
        for (size_t i = 0; i < LANES; i++) tops[i] = x[at + i] > tops[i] ? x[at + i] : tops[i];
    for (size_t n = LANES / 2; n > 0; n /= 2)
        for (size_t i = 0; i < n; i++) tops[i] = tops[n + i] > tops[i] ? tops[n + i] : tops[i];
    return tops[0];
}

static void maxima_part(sweep *s, size_t first, size_t n) {
    const float *x = s->logits + first;
    float *out = s->out + first / WF_STRETCH;
    for (; n >= WF_STRETCH; n -= WF_STRETCH, x += WF_STRETCH) *out++ = stretch_max(x);
    for (size_t i = 0; i < n; i++)
        if (i == 0 || x[i] > *out) *out = x[i];
}

void wf_find_maxima(wf_pass *p, float *maxima, const float *logits, size_t n) {
    sweep s = {.run = maxima_part, .logits = logits, .n = n};
    s.out = maxima;
    run_sweep(p, &s, "sample", "wf_find_maxima");
}
