#include "model/layers/convolution.h"

#include "model/loading/loader.h"

#include <string.h>

enum { MAX_TAPS = 16, LINE_CHANNELS = 16, MOST_ITEM_LINES = 32 };

wf_convolution wf_load_convolution(wf_loader *ld, const char *name, const char *taps_key, size_t n_channels) {
    wf_convolution c = {.n_channels = n_channels, .n_taps = wf_load_size(ld, taps_key, WF_REQUIRED)};
    if (c.n_taps > MAX_TAPS)
        wf_load_fail(ld, WEFT_UNSUPPORTED, "a convolution of %zu taps (%s) is longer than %d", c.n_taps,
                     taps_key, MAX_TAPS);
    const float *stored = wf_load_floats(ld, name, "weight", n_channels, c.n_taps);
    float *weights = wf_load_memory(ld, c.n_taps * n_channels, sizeof *weights);
    for (size_t i = 0; weights && i < c.n_taps * n_channels; i++)
        weights[i % c.n_taps * n_channels + i / c.n_taps] = stored[i];
    c.weights = weights;
    c.state_offset = wf_load_state(ld, (c.n_taps - 1) * n_channels);
    c.record_offset = wf_load_record(ld, 2 * n_channels);
    return c;
}

typedef struct {
    const wf_pass *pass;
    const wf_convolution *convolution;
    wf_convolution_input in;
    float *out;
    size_t item_channels, n_per_sequence; // items
} convolving;

// Each tap lies later than the place that it goes to, so `state` may be the one that they point into.
static void save_state(float *state, const wf_convolution *c, const float *const *taps, size_t first,
                       size_t n) {
    for (size_t k = 0; k + 1 < c->n_taps; k++)
        memcpy(state + c->state_offset + k * c->n_channels + first, taps[k], n * sizeof(float));
}

static void convolve_item(void *context, size_t item, size_t thread) {
    (void)thread;
    const convolving *job = context;
    const wf_pass *p = job->pass;
    const wf_convolution *c = job->convolution;
    const wf_row_run run = p->sequences[item / job->n_per_sequence];
    const size_t first = item % job->n_per_sequence * job->item_channels,
                 n = wf_min(job->item_channels, c->n_channels - first);
    float *state = (float *)p->rows[run.first].state->memory;
    const float *taps[MAX_TAPS];
    const float *stored = state + c->state_offset + first;
    for (size_t k = 0; k + 1 < c->n_taps; k++) taps[k] = stored + k * c->n_channels;
    const wf_page *replayed = p->rows[run.first].replayed.first;
    for (size_t i = 0; i < p->rows[run.first].replayed.count; i++, replayed = replayed->next) {
        taps[c->n_taps - 1] = wf_recorded_input(c, replayed) + first;
        for (size_t k = 0; k + 1 < c->n_taps; k++) taps[k] = taps[k + 1];
    }
    for (size_t r = run.first; r < run.end; r++) {
        const size_t at = r * job->in.stride + first;
        float *x = job->in.x + at, *out = job->out + r * c->n_channels + first;
        if (job->in.before) p->ops->multiply.run(x, job->in.before + at, x, n);
        taps[c->n_taps - 1] = x;
        p->ops->convolve.run(out, taps, c->weights + first, c->n_taps, c->n_channels, n);
        if (job->in.after) p->ops->multiply.run(out, job->in.after + at, out, n);
        for (size_t k = 0; k + 1 < c->n_taps; k++) taps[k] = taps[k + 1];
        float *checkpoint = wf_row_checkpoint(&p->rows[r]);
        if (checkpoint) save_state(checkpoint, c, taps, first, n);
        if (p->rows[r].record) {
            float *record = wf_recorded_input(c, p->rows[r].record) + first;
            memcpy(record, x, n * sizeof *x);
            memcpy(record + c->n_channels, out, n * sizeof *x);
        } else if (r + 1 == run.end || p->rows[r + 1].record) {
            save_state(state, c, taps, first, n);
            for (size_t k = 0; k + 1 < c->n_taps; k++) taps[k] = stored + k * c->n_channels;
        }
    }
}

void wf_convolve(wf_pass *p, float *out, wf_convolution_input in, const wf_convolution *c) {
    const size_t n_lines = p->n_sequences * c->n_channels / LINE_CHANNELS;
    const size_t item_channels = LINE_CHANNELS * wf_item_size(p, n_lines, 1, MOST_ITEM_LINES);
    convolving job = {p, c, in, NULL, item_channels, wf_div_up(c->n_channels, item_channels)};
    job.out = out;
    const size_t n_buffers = 2 + (in.before != NULL) + (in.after != NULL);
    wf_profile_entry op = {.op = "convolution",
                           .kernel = p->ops->convolve.name,
                           .bytes = (double)(p->n_rows * n_buffers * c->n_channels * sizeof(float))};
    wf_pass_run(p, convolve_item, &job, p->n_sequences * job.n_per_sequence, &op);
}
