#include "tools/measure/perplexity.h"

#include "base/elementary.h"
#include "base/memory.h"
#include "base/size.h"
#include "engine/inspect.h"
#include "engine/prompts/digest.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CONTEXT = 512, MIN_CHUNKS = 2 };

typedef struct {
    const wf_perplexity_options *options;
    const weft_model *model;
    size_t n_vocab;
    wf_chunks chunks;
    weft_engine *engine;
    weft_sequence *sequence;

    FILE *base_in;
    wf_output *base_out;
    wf_kl_row *base_row;
    wf_kl_sample *samples;

    const weft_token *chunk; // the one being scored
    size_t n_scored;
    double loss, squared_loss;
    uint64_t logits_digest;
    weft_status row_status; // a watcher cannot return one
    weft_error *err;
} scorer;

static weft_status about_base(const scorer *s, weft_status status, weft_error *err) {
    if (status != WEFT_OK) wf_error_prefix(err, "base file '%s'", s->options->base_path);
    return status;
}

// A control token's spelling in the text stays text.
static weft_status tokenize(const scorer *s, weft_token **tokens, size_t *n_tokens, weft_error *err) {
    return weft_tokenize(s->model, s->options->text, s->options->n_bytes, WEFT_ADD_SPECIAL, tokens, n_tokens,
                         err);
}

static weft_status chunks_from_text(scorer *s, weft_error *err) {
    const size_t n_context = s->options->engine.n_context ? s->options->engine.n_context : DEFAULT_CONTEXT;
    size_t n_tokens;
    WF_TRY(tokenize(s, &s->chunks.tokens, &n_tokens, err));
    s->chunks.n_context = n_context;
    s->chunks.n_chunks = n_tokens / n_context;
    if (s->chunks.n_chunks >= MIN_CHUNKS) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED,
                   "the text has %zu tokens, and a context of %zu needs at least %zu; use a longer text, or "
                   "a smaller context",
                   n_tokens, n_context, MIN_CHUNKS * n_context);
}

static weft_status check_same_text(const scorer *s, weft_error *err) {
    weft_token *tokens;
    size_t n_tokens;
    WF_TRY(tokenize(s, &tokens, &n_tokens, err));
    const size_t n_base = s->chunks.n_chunks * s->chunks.n_context;
    const bool same = n_tokens >= n_base && memcmp(tokens, s->chunks.tokens, n_base * sizeof *tokens) == 0;
    weft_free(tokens);
    if (same) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL,
                   "it was written for another text or tokenizer; without a text, its own tokens are used");
}

static weft_status chunks_from_base(scorer *s, weft_error *err) {
    s->base_in = fopen(s->options->base_path, "rb");
    if (!s->base_in) return wf_fail(err, wf_errno_status(), "%s", strerror(errno));
    WF_TRY(wf_kl_read_header(&s->chunks, s->base_in, s->n_vocab, err));
    const size_t asked = s->options->engine.n_context;
    if (asked && asked != s->chunks.n_context)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "it was written with a context of %zu, not %zu; leave the context unset",
                       s->chunks.n_context, asked);
    return s->options->text ? check_same_text(s, err) : WEFT_OK;
}

static weft_status score_row(scorer *s, weft_token target, const float *logits, weft_error *err) {
    const double log_sum_exp = wf_engine_log_sum_exp(s->engine, logits), loss = log_sum_exp - logits[target];
    if (!isfinite(loss)) return wf_fail(err, WEFT_NOT_FINITE, "the model computed NaN or infinite logits");
    s->loss += loss;
    s->squared_loss += loss * loss;
    s->logits_digest = wf_digest(s->logits_digest, logits, s->n_vocab * sizeof *logits);
    if (s->base_out) {
        wf_kl_write_row(s->base_out, s->base_row, logits, log_sum_exp, s->n_vocab);
        WF_TRY(wf_output_status(s->base_out, err));
    } else if (s->base_in) {
        WF_TRY(about_base(s, wf_kl_read_row(s->base_row, s->base_in, s->n_vocab, err), err));
        s->samples[s->n_scored] = wf_kl_compare(s->base_row, logits, log_sum_exp, s->n_vocab, target);
    }
    s->n_scored++;
    return WEFT_OK;
}

static void watch_row(void *user, size_t position, const float *logits) {
    scorer *s = user;
    if (s->row_status == WEFT_OK) s->row_status = score_row(s, s->chunk[position + 1], logits, s->err);
}

static weft_status score_chunk(scorer *s, size_t index, weft_error *err) {
    const wf_perplexity_options *o = s->options;
    const size_t n_inputs = s->chunks.n_context - 1; // the last token is only predicted
    s->chunk = s->chunks.tokens + index * s->chunks.n_context;
    const weft_token first =
        wf_tokenizer_adds_bos(wf_model_tokenizer(s->model)) ? weft_token_bos(s->model) : s->chunk[0];
    weft_sequence_truncate(s->sequence, 0);
    weft_sequence_watch(s->sequence, wf_first_scored(s->chunks.n_context), watch_row, s);
    WF_TRY(weft_sequence_append(s->sequence, &first, 1, err));
    WF_TRY(weft_sequence_append(s->sequence, s->chunk + 1, n_inputs - 1, err));
    while (weft_sequence_pending(s->sequence)) {
        const size_t n_done = (index + 1) * n_inputs - weft_sequence_pending(s->sequence);
        if (o->progress && !o->progress(o->progress_user, n_done, s->chunks.n_chunks * n_inputs))
            return wf_fail(err, WEFT_CANCELLED, "cancelled");
        WF_TRY(weft_engine_step(s->engine, err));
        WF_TRY(s->row_status);
    }
    return WEFT_OK;
}

static weft_status score_chunks(scorer *s, weft_error *err) {
    for (size_t i = 0; i < s->chunks.n_chunks; i++) WF_TRY(score_chunk(s, i, err));
    return WEFT_OK;
}

static weft_status score_into_base(scorer *s, weft_error *err) {
    wf_output output;
    WF_TRY(wf_output_open(&output, s->options->base_path, err));
    wf_kl_write_header(&output, &s->chunks, s->n_vocab);
    s->base_out = &output;
    const weft_status status = score_chunks(s, err);
    s->base_out = NULL;
    return wf_output_close(&output, status, err);
}

static weft_status prepare(scorer *s, weft_error *err) {
    const wf_perplexity_options *o = s->options;
    WF_TRY(o->compare ? about_base(s, chunks_from_base(s, err), err) : chunks_from_text(s, err));
    s->chunks.n_chunks = wf_min(s->chunks.n_chunks, o->max_chunks);
    weft_engine_options engine = o->engine;
    engine.n_context = s->chunks.n_context;
    WF_TRY(weft_engine_new(&s->engine, s->model, &engine, err));
    if (weft_engine_context_size(s->engine) < engine.n_context)
        return wf_fail(err, WEFT_CONTEXT_FULL,
                       "a chunk has %zu tokens, but the model's context holds %zu; use shorter chunks",
                       engine.n_context, weft_engine_context_size(s->engine));
    WF_TRY(weft_sequence_new(&s->sequence, s->engine, err));
    s->base_row = wf_kl_row_new(s->n_vocab);
    if (o->compare)
        s->samples = calloc(s->chunks.n_chunks * wf_scored_per_chunk(engine.n_context), sizeof *s->samples);
    return s->base_row && (s->samples || !o->compare) ? WEFT_OK : wf_fail_memory(err, "for the scores");
}

static weft_status measure(wf_perplexity_result *out, scorer *s, weft_error *err) {
    WF_TRY(prepare(s, err));
    uint64_t model_digest; // first, because the file may change during a long run
    WF_TRY(wf_digest_model(&model_digest, wf_model_source(s->model), err));
    WF_TRY(s->options->base_path && !s->options->compare ? score_into_base(s, err) : score_chunks(s, err));
    const wf_chunks *c = &s->chunks;
    const double perplexity = wf_exp(s->loss / (double)s->n_scored);
    *out = (wf_perplexity_result){
        .perplexity = perplexity,
        .perplexity_error = perplexity * wf_standard_error(s->loss, s->squared_loss, s->n_scored),
        .n_scored = s->n_scored,
        .n_context = c->n_context,
        .n_chunks = c->n_chunks,
        .logits_digest = s->logits_digest,
        .model_digest = model_digest,
        .text_digest = wf_digest(0, c->tokens, c->n_chunks * c->n_context * sizeof *c->tokens),
    };
    if (!isfinite(out->perplexity + out->perplexity_error))
        return wf_fail(err, WEFT_NOT_FINITE, "the perplexity is too large for a number: the model is broken");
    if (s->samples) out->kl = wf_kl_summarize(s->samples, s->n_scored);
    return WEFT_OK;
}

weft_status wf_perplexity(wf_perplexity_result *out, const weft_model *model,
                          const wf_perplexity_options *options, weft_error *err) {
    scorer s = {.options = options, .model = model, .n_vocab = weft_model_vocab_size(model), .err = err};
    const weft_status status = measure(out, &s, err);
    weft_engine_free(s.engine);
    if (s.base_in) fclose(s.base_in);
    free(s.chunks.tokens);
    free(s.base_row);
    free(s.samples);
    return status;
}
