#include "tools/quantize/imatrix.h"

#include "base/size.h"
#include "engine/inspect.h"
#include "tools/quantize/imatrix_file.h"

#include <float.h>
#include <stdlib.h>

typedef struct {
    const wf_imatrix_options *options;
    const weft_model *model;
    weft_engine *engine;
    weft_sequence *sequence;
    weft_token *tokens;
    wf_imatrix imatrix; // with room for every tensor; entries come in the order of their first use
    bool out_of_memory;
} collector;

static void add_input(void *user, const wf_tensor *matrix, size_t expert, const float *input) {
    collector *c = user;
    wf_imatrix_entry *e = c->imatrix.entries;
    while (e->matrix && e->matrix != matrix) e++;
    const size_t n_cols = matrix->n_cols, n_experts = wf_stacked_experts(matrix);
    if (!e->matrix) {
        *e = (wf_imatrix_entry){.matrix = matrix, .sums = calloc(n_experts * (n_cols + 1), sizeof *e->sums)};
        c->imatrix.n_entries++;
    }
    if (!e->sums) {
        c->out_of_memory = true;
        return;
    }
    e->counts = e->sums + n_experts * n_cols;
    for (size_t i = 0; i < n_cols; i++) e->sums[expert * n_cols + i] += (double)input[i] * input[i];
    e->counts[expert]++;
}

static void ignore_logits(void *user, size_t position, const float *logits) {
    (void)user, (void)position, (void)logits;
}

static weft_status run_chunk(collector *c, size_t index, weft_error *err) {
    const wf_imatrix_options *o = c->options;
    const size_t n = c->imatrix.chunk_tokens;
    weft_token *chunk = c->tokens + index * n;
    if (wf_tokenizer_adds_bos(wf_model_tokenizer(c->model))) chunk[0] = weft_token_bos(c->model);
    weft_sequence_truncate(c->sequence, 0);
    // Only the rows whose logits are wanted reach the end of the last layer, and the output matrix.
    weft_sequence_watch(c->sequence, 0, ignore_logits, NULL);
    WF_TRY(weft_sequence_append(c->sequence, chunk, n, err));
    for (size_t n_pending; (n_pending = weft_sequence_pending(c->sequence));) {
        if (o->progress &&
            !o->progress(o->progress_user, (index + 1) * n - n_pending, c->imatrix.n_chunks * n))
            return wf_fail(err, WEFT_CANCELLED, "cancelled; '%s' was not written", o->output);
        WF_TRY(weft_engine_step(c->engine, err));
        if (c->out_of_memory) return wf_fail_memory(err, "for the importance matrix");
    }
    return WEFT_OK;
}

static weft_status collect(collector *c, wf_output *output, weft_error *err) {
    for (size_t i = 0; i < c->imatrix.n_chunks; i++) WF_TRY(run_chunk(c, i, err));
    for (const wf_imatrix_entry *e = c->imatrix.entries; e->matrix; e++)
        for (size_t i = 0; i < wf_stacked_experts(e->matrix) * e->matrix->n_cols; i++)
            if (!(e->sums[i] <= FLT_MAX))
                return wf_fail(err, WEFT_NOT_FINITE, "the inputs of tensor '%s' are NaN or too large",
                               e->matrix->name);
    return wf_imatrix_write(output, &c->imatrix, err);
}

static weft_status measure(collector *c, weft_error *err) {
    const wf_imatrix_options *o = c->options;
    WF_TRY(weft_engine_new(&c->engine, c->model, &o->engine, err));
    WF_TRY(weft_sequence_new(&c->sequence, c->engine, err));
    size_t n_tokens;
    WF_TRY(weft_tokenize(c->model, o->text, o->n_bytes, WEFT_ADD_SPECIAL, &c->tokens, &n_tokens, err));
    const size_t chunk_tokens = wf_min(o->engine.n_context, weft_engine_context_size(c->engine));
    if (n_tokens < chunk_tokens)
        return wf_fail(
            err, WEFT_UNSUPPORTED,
            "the text has %zu tokens, and a chunk needs %zu; use a longer text, or a smaller context",
            n_tokens, chunk_tokens);
    c->imatrix = (wf_imatrix){
        .entries = calloc(wf_source_tensor_count(wf_model_source(c->model)) + 1, sizeof(wf_imatrix_entry)),
        .n_chunks = wf_min(n_tokens / chunk_tokens, o->max_chunks),
        .chunk_tokens = chunk_tokens,
        .text_name = o->text_name};
    if (!c->imatrix.entries) return wf_fail_memory(err, "for the importance matrix");
    wf_engine_observe(c->engine, (wf_observer){add_input, c});
    wf_output output;
    WF_TRY(wf_output_open(&output, o->output, err));
    return wf_output_close(&output, collect(c, &output, err), err);
}

weft_status wf_imatrix_measure(size_t *n_tokens_seen, const weft_model *model,
                               const wf_imatrix_options *options, weft_error *err) {
    collector c = {.options = options, .model = model};
    const weft_status status = measure(&c, err);
    *n_tokens_seen = c.imatrix.n_chunks * c.imatrix.chunk_tokens;
    weft_engine_free(c.engine);
    weft_free(c.tokens);
    for (size_t i = 0; i < c.imatrix.n_entries; i++) free(c.imatrix.entries[i].sums);
    free(c.imatrix.entries);
    return status;
}
