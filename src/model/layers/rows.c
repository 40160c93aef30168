// Steps that take each row by itself.
#include "model/layers/layers.h"

const float *wf_norm_row(const wf_vector_ops *ops, float *out, const float *x, const wf_norm *norm,
                         size_t n) {
    if (!norm || norm->kind == WF_NO_NORM) return x;
    if (norm->kind == WF_RMS_NORM)
        ops->rms_norm.run(out, x, norm->gain, n, norm->eps);
    else
        ops->layer_norm.run(out, x, norm->gain, norm->bias, n, norm->eps);
    return out;
}

const char *wf_norm_kernel(const wf_vector_ops *ops, const wf_norm *norm) {
    return norm->kind == WF_RMS_NORM ? ops->rms_norm.name : ops->layer_norm.name;
}

typedef struct {
    const wf_pass *pass;
    float *out;
    const float *in;
    size_t width;
    const wf_norm *norm;
    float factor;
} row_job;

static void run_rows(wf_pass *p, wf_job_fn fn, row_job job, size_t n_rows, const char *op,
                     const char *kernel) {
    job.pass = p;
    const double bytes = (double)(2 * n_rows * job.width * sizeof(float));
    wf_pass_run(p, fn, &job, n_rows, &(wf_profile_entry){.op = op, .kernel = kernel, .bytes = bytes});
}

static void normalize_row(void *context, size_t row, size_t thread) {
    (void)thread;
    const row_job *j = context;
    wf_norm_row(j->pass->ops, j->out + row * j->width, j->in + row * j->width, j->norm, j->width);
}

static void add_normed_row(void *context, size_t row, size_t thread) {
    const row_job *j = context;
    const wf_pass *p = j->pass;
    const float *normed =
        wf_norm_row(p->ops, p->scratch[thread].row, j->in + row * j->width, j->norm, j->width);
    wf_add_row(p->ops, j->out + row * j->width, normed, j->width);
}

static void scale_row(void *context, size_t row, size_t thread) {
    (void)thread;
    const row_job *j = context;
    j->pass->ops->scale.run(j->out + row * j->width, j->out + row * j->width, j->width, j->factor);
}

void wf_normalize(wf_pass *p, float *out, const float *in, const wf_norm *norm) {
    run_rows(p, normalize_row, (row_job){.out = out, .in = in, .width = p->net->shape.width, .norm = norm},
             p->n_rows, "norm", wf_norm_kernel(p->ops, norm));
}

void wf_normalize_add(wf_pass *p, float *out, const float *in, const wf_norm *norm) {
    run_rows(p, add_normed_row, (row_job){.out = out, .in = in, .width = p->net->shape.width, .norm = norm},
             p->n_rows, "norm+add", wf_norm_kernel(p->ops, norm));
}

void wf_scale_rows(wf_pass *p, float *rows, float factor) {
    run_rows(p, scale_row, (row_job){.out = rows, .width = p->net->shape.width, .factor = factor}, p->n_rows,
             "scale", p->ops->scale.name);
}
