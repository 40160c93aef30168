#include "server/api/embeddings.h"

#include "server/api/embedding_fields.h"
#include "server/api/json_build.h"
#include "tools/embedding_norm.h"

enum { SLICE_TOKENS = 512, BYTES_IN_A_TOKEN = 4 };

// The texts of one call of the library.
typedef struct {
    weft_embed_options options;
    const weft_input *query; // NULL for embeddings
    const weft_input *texts;
    size_t n_texts;
} slice;

static size_t estimate_tokens(const weft_input *text) {
    if (!text) return 0;
    return text->bytes ? 1 + text->n_bytes / BYTES_IN_A_TOKEN : text->n_tokens;
}

// How many of the texts make a slice: at least one.
static size_t slice_length(const weft_input *query, const weft_input *texts, size_t n_texts) {
    size_t n = 0;
    for (size_t n_tokens = 0; n < n_texts; n++) {
        n_tokens += estimate_tokens(query) + estimate_tokens(&texts[n]);
        if (n > 0 && n_tokens > SLICE_TOKENS) break;
    }
    return n;
}

static bool check_length(const weft_embed_options *rules, wf_field all, size_t index, size_t n_tokens) {
    if (n_tokens <= rules->max_tokens || rules->truncate) return true;
    const wf_field text = wf_has_several_prompts(all.json) ? wf_field_item(all, index) : all;
    return fail_context(all.error, text.path, n_tokens, rules->max_tokens);
}

static bool is_wanted(void *user, uint64_t done, uint64_t total) {
    (void)done, (void)total;
    return !atomic_load(exchange_gone(user));
}

static bool run_slice(const slice *s, call *c, float **values, size_t *lengths, wf_field all, size_t first) {
    weft_error err;
    weft_engine *engine = c->service->engine;
    weft_embed_options options = s->options;
    options.progress = is_wanted;
    options.progress_user = c->exchange;
    const weft_status status =
        s->query ? weft_rerank(engine, s->query, s->texts, s->n_texts, &options, values, lengths, &err)
                 : weft_embed(engine, s->texts, s->n_texts, &options, values, lengths, &err);
    if (status == WEFT_OK) return true;
    if (status == WEFT_CANCELLED) return fail(&c->error, STATUS_CLIENT_GONE, NULL, "the client has gone");
    for (size_t i = 0; i < s->n_texts; i++) TRY(check_length(&s->options, all, first + i, lengths[i]));
    if (status == WEFT_CONTEXT_FULL)
        return refuse_field(all, "cannot be cut to %zu tokens, which the model's own tokens would fill",
                            s->options.max_tokens);
    wf_field_fail_with(&c->error.cause, status == WEFT_BAD_ARGUMENT ? all.path : NULL, &err);
    if (status == WEFT_UNSUPPORTED && !s->query) error_advise(&c->error, " with --pooling");
    return false;
}

// Keeps the first `r->width` of each row's `n_given` values.
static bool run_slices(embeddings *r, call *c, slice s, size_t n_given, size_t n_rows, wf_field all) {
    r->lengths = calloc(r->n_texts + 1, sizeof *r->lengths);
    r->values = calloc(n_rows + 1, wf_max(r->width, 1) * sizeof *r->values);
    if (!r->lengths || !r->values) return fail_memory(&c->error.cause);
    float *row = r->values, *values;
    for (size_t first = 0; first < r->n_texts; first += s.n_texts, s.texts += s.n_texts) {
        s.n_texts = slice_length(s.query, s.texts, r->n_texts - first);
        size_t n_tokens = 0, *lengths = r->lengths + first;
        TRY(run_slice(&s, c, &values, lengths, all, first));
        for (size_t i = 0; i < s.n_texts; i++)
            n_tokens += lengths[i] = wf_min(lengths[i], s.options.max_tokens);
        for (size_t i = 0; i < (r->per_token ? n_tokens : s.n_texts); i++, row += r->width)
            memcpy(row, values + i * n_given, r->width * sizeof *row);
        r->n_tokens += n_tokens;
        weft_free(values);
    }
    return true;
}

// Yields false.
static bool advise_cutting(api_error *f) {
    if (f->cause.n_context)
        error_advise(f, ", or have it cut by \"truncate\": true or the server's --truncate");
    return false;
}

static bool embed_prompts(embeddings *r, call *c, const wf_prompts *a, const weft_embed_options *rules,
                          weft_input *texts, wf_field input) {
    const service *s = c->service;
    const wf_field body = body_of(c);
    const size_t n_given = weft_model_embedding_size(s->model);
    size_t norm = 0, n_tokens = 0;
    r->n_texts = a->n_prompts;
    r->width = n_given;
    r->per_token = (s->pooling ? s->pooling : weft_model_pooling(s->model)) == WEFT_POOL_NONE;
    TRY(wf_read_size(wf_field_any(body, NAMES("dimensions", "output_dimension")), 1, n_given, &r->width));
    TRY(read_norm(&norm, s, body));
    for (size_t i = 0; i < a->n_prompts; i++) {
        texts[i] = wf_prompt_at(a, i);
        TRY(check_token_ids(a, i, c, input) && check_length(rules, input, i, texts[i].n_tokens));
        n_tokens += wf_min(texts[i].n_tokens, rules->max_tokens);
    }
    weft_embed_options options = *rules;
    options.pooling = s->pooling;
    options.normalize = norm == WF_NORM_EUCLIDEAN && r->width == n_given;
    const size_t n_rows = r->per_token ? n_tokens : r->n_texts;
    TRY(reserve_memory(&c->memory, n_rows, r->width * NUMBER_COST, input.path, &c->error));
    TRY(run_slices(r, c, (slice){.options = options, .texts = texts}, n_given, n_rows, input));
    for (size_t i = 0; norm != SIZE_MAX && !options.normalize && i < n_rows; i++)
        wf_rescale_embedding(r->values + i * r->width, r->width, norm);
    return true;
}

bool embeddings_embed(embeddings *r, call *c, wf_field input) {
    weft_embed_options rules;
    TRY(read_text_rules(&rules, c->service, body_of(c)));
    const wf_kept_part kept =
        wf_part_to_keep(&(wf_text_rules){.cuts_start = rules.flags & WEFT_CUT_START}, rules.truncate);
    wf_prompts a = {.model = c->service->model, .n_context = c->service->n_context, .kept = kept};
    weft_input *texts = NULL;
    bool embedded = wf_read_prompts(&a, input, body_of(c));
    if (embedded) {
        texts = calloc(a.n_prompts, sizeof *texts);
        embedded = texts ? embed_prompts(r, c, &a, &rules, texts, input) : fail_memory(&c->error.cause);
    } else if (a.has_unknown_token) {
        error_advise(&c->error, "; " SEND_TEXTS);
    }
    free(texts);
    wf_prompts_free(&a);
    return embedded || advise_cutting(&c->error);
}

bool embeddings_rerank(embeddings *r, call *c, const weft_input *query, const weft_input *texts,
                       size_t n_texts, wf_field documents) {
    weft_embed_options rules;
    TRY(read_text_rules(&rules, c->service, body_of(c)));
    r->n_texts = n_texts;
    r->width = weft_model_score_count(c->service->model);
    const slice s = {.options = rules, .query = query, .texts = texts};
    return run_slices(r, c, s, r->width, n_texts, documents) || advise_cutting(&c->error);
}

json_t *embeddings_row(const embeddings *r, size_t row) {
    json_t *numbers = json_array();
    for (size_t i = 0; i < r->width; i++)
        numbers = json_appended(numbers, json_real(r->values[row * r->width + i]));
    return numbers;
}

void embeddings_free(embeddings *r) {
    free(r->lengths);
    free(r->values);
}
