// weft perplexity: how well a model predicts a text, and how far it is from a base model.
#include "tools/measure/perplexity.h"
#include "cli/load.h"
#include "cli/terminal/destination.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

#define DIGEST "%016" PRIx64

static void print_text(const wf_perplexity_result *r, bool compared) {
    printf("perplexity      %.4f +/- %.5f\n", r->perplexity, r->perplexity_error);
    if (compared) {
        printf("base perplexity %.4f\n", r->kl.base_perplexity);
        printf("KL mean         %.6f +/- %.6f\n", r->kl.mean, r->kl.mean_error);
        printf("KL 99%%          %.6f\n", r->kl.percentile_99);
        printf("same top token  %.3f%%\n", 100 * r->kl.top_agreement);
    }
    printf("scored          %zu tokens, in %zu chunks of %zu\n", r->n_scored, r->n_chunks, r->n_context);
    printf("logits digest   " DIGEST "\n", r->logits_digest);
    printf("model digest    " DIGEST "\n", r->model_digest);
    printf("text digest     " DIGEST "\n", r->text_digest);
}

static json_t *json_digest(uint64_t digest) { return json_sprintf(DIGEST, digest); }

static json_t *divergence_keys(const wf_kl_result *kl) {
    return json_pack("{s:f, s:f, s:f, s:f, s:f}", "base_perplexity", kl->base_perplexity, "kl_mean", kl->mean,
                     "kl_mean_error", kl->mean_error, "kl_p99", kl->percentile_99, "top_token_agreement",
                     kl->top_agreement);
}

static weft_status print_as_json(const wf_perplexity_result *r, const settings *s, weft_error *err) {
    json_t *keys = json_pack("{s:f, s:f, s:I, s:o, s:I, s:I, s:s, s:s, s:o, s:o}", "perplexity",
                             r->perplexity, "perplexity_error", r->perplexity_error, "tokens",
                             (json_int_t)r->n_scored, "logits_digest", json_digest(r->logits_digest),
                             "context", (json_int_t)r->n_context, "chunks", (json_int_t)r->n_chunks, "type_k",
                             CACHE_TYPES[s->key_type], "type_v", CACHE_TYPES[s->value_type], "model_digest",
                             json_digest(r->model_digest), "text_digest", json_digest(r->text_digest));
    const bool complete = !s->kl_divergence || json_object_update_new(keys, divergence_keys(&r->kl)) == 0;
    const weft_status status = print_json(complete ? keys : NULL, JSON_INDENT(2), err);
    json_decref(keys);
    return status;
}

static weft_status measure(const weft_model *model, const input_text *text, const settings *s,
                           weft_error *err) {
    const wf_perplexity_options options = {.engine = engine_options(s),
                                           .text = has_input(s) ? text->bytes : NULL,
                                           .n_bytes = text->n_bytes,
                                           .max_chunks = s->max_chunks,
                                           .base_path = s->kl_base,
                                           .compare = s->kl_divergence,
                                           .progress = show_labelled_progress,
                                           .progress_user = "scoring"};
    const bool writes_file = s->kl_base && !s->kl_divergence;
    wf_perplexity_result result;
    if (writes_file) defer_interrupts();
    const weft_status status = wf_perplexity(&result, model, &options, err);
    if (writes_file) deliver_interrupts();
    clear_progress();
    if (status != WEFT_OK) return status;
    if (s->format == FORMAT_JSON) return print_as_json(&result, s, err);
    print_text(&result, s->kl_divergence);
    return WEFT_OK;
}

static weft_status run(const settings *s, weft_error *err) {
    if (s->kl_divergence && !s->kl_base)
        return usage_error(err, "--kl-divergence needs --kl-divergence-base FILE");
    if (!s->kl_divergence && !has_input(s)) return usage_error(err, "no text: give -f FILE");
    if (s->max_chunks == 0) return usage_error(err, "--chunks 0 leaves nothing to score");
    if (s->kl_base && !s->kl_divergence)
        WF_TRY(check_destination((destination){.path = s->kl_base, .kind = FILE_KL_BASE}, s, err));
    input_text text;
    weft_model *model = NULL;
    weft_status status = read_prompt(&text, s, !s->no_escape, err);
    if (status == WEFT_OK) status = open_named_model(&model, s, err);
    if (status == WEFT_OK) status = measure(model, &text, s, err);
    weft_model_free(model);
    free(text.bytes);
    return status;
}

const command perplexity_command = {
    .name = "perplexity",
    .scope = PERPLEXITY,
    .operands = "",
    .summary = "Measure how well a model predicts a text",
    .details =
        "As in llama-perplexity, the text is cut into chunks and the second half of each is scored. The "
        "result, and its digest of the logits, are the same on every machine. To judge a quantisation, "
        "write a base file with the original model, then run the quantised one with --kl-divergence.",
    .example = "weft perplexity -m model.gguf -f wikitext-2-test.txt --chunks 20",
    .run = run,
};
