#include "readout.h"

#include "ask_parts.h"
#include "json_build.h"
#include "scheduler.h"

enum { SLICE_TOKENS = 512, BYTES_IN_A_TOKEN = 4 };

// The work of one turn at the engine.
typedef struct {
    const atomic_bool *gone;
    weft_embed_options options;
    const weft_input *query; // NULL for embeddings
    const weft_input *texts;
    size_t n_texts, *lengths;
    float *values;
    weft_status status;
    weft_error err;
} slice;

static bool is_wanted(void *user, uint64_t done, uint64_t total) {
    (void)done;
    (void)total;
    return !atomic_load(((const slice *)user)->gone);
}

static void run_slice(void *user, weft_engine *engine) {
    slice *s = user;
    s->options.progress = is_wanted;
    s->options.progress_user = s;
    s->status = s->query
                    ? weft_rerank(engine, s->query, s->texts, s->n_texts, &s->options, &s->values, s->lengths,
                                  &s->err)
                    : weft_embed(engine, s->texts, s->n_texts, &s->options, &s->values, s->lengths, &s->err);
}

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

static bool check_length(const call *c, field all, size_t index, size_t n_tokens) {
    if (n_tokens <= c->service->n_context) return true;
    const field text = ask_has_several(all.json) ? field_item(all, index) : all;
    return fail_context(all.fault, text.path, n_tokens, c->service->n_context);
}

static bool fail_slice(const slice *s, call *c, field all, size_t first) {
    if (s->status == WEFT_CANCELLED) return fail(&c->fault, STATUS_CLIENT_GONE, NULL, "the client has gone");
    for (size_t i = 0; i < s->n_texts; i++) TRY(check_length(c, all, first + i, s->lengths[i]));
    return fail_error(&c->fault, s->status == WEFT_BAD_ARGUMENT ? all.path : NULL, &s->err);
}

// Keeps the first `r->width` of each row's `n_given` values.
static bool run_slices(readout *r, call *c, slice s, size_t n_given, size_t n_rows, field all) {
    r->lengths = calloc(r->n_texts + 1, sizeof *r->lengths);
    r->values = calloc(n_rows + 1, wf_max(r->width, 1) * sizeof *r->values);
    if (!r->lengths || !r->values) return fail_memory(&c->fault);
    float *row = r->values;
    s.gone = exchange_gone(c->exchange);
    for (size_t first = 0; first < r->n_texts; first += s.n_texts, s.texts += s.n_texts) {
        s.n_texts = slice_length(s.query, s.texts, r->n_texts - first);
        s.lengths = r->lengths + first;
        scheduler_borrow_engine(c->service->scheduler, run_slice, &s);
        if (s.status != WEFT_OK) return fail_slice(&s, c, all, first);
        size_t n_tokens = 0;
        for (size_t i = 0; i < s.n_texts; i++) n_tokens += s.lengths[i];
        for (size_t i = 0; i < (r->per_token ? n_tokens : s.n_texts); i++, row += r->width)
            memcpy(row, s.values + i * n_given, r->width * sizeof *row);
        r->n_tokens += n_tokens;
        weft_free(s.values);
    }
    return true;
}

static bool embed_prompts(readout *r, call *c, const ask *a, weft_input *texts, field input) {
    const service *s = c->service;
    const field body = field_root(c->body, &c->fault);
    const size_t n_given = weft_model_embedding_size(s->model);
    size_t norm = s->embedding_norm, n_tokens = 0;
    r->n_texts = a->n_prompts;
    r->width = n_given;
    r->per_token = (s->pooling ? s->pooling : weft_model_pooling(s->model)) == WEFT_POOL_NONE;
    TRY(read_size(field_member(body, "dimensions"), 1, n_given, &r->width));
    TRY(read_limit(field_member(body, "embd_normalize"), &norm));
    for (size_t i = 0; i < a->n_prompts; i++) {
        texts[i] = (weft_input){.tokens = a->prompts[i].tokens, .n_tokens = a->prompts[i].n_tokens};
        TRY(check_length(c, input, i, texts[i].n_tokens));
        n_tokens += texts[i].n_tokens;
    }
    const weft_embed_options options = {.size = sizeof options,
                                        .pooling = s->pooling,
                                        .normalize = norm == WF_NORM_EUCLIDEAN && r->width == n_given};
    const size_t n_rows = r->per_token ? n_tokens : r->n_texts;
    TRY(claim_more(&c->memory, n_rows, r->width * NUMBER_COST, input.path, &c->fault));
    TRY(run_slices(r, c, (slice){.options = options, .texts = texts}, n_given, n_rows, input));
    for (size_t i = 0; norm != SIZE_MAX && !options.normalize && i < n_rows; i++)
        wf_rescale_embedding(r->values + i * r->width, r->width, norm);
    return true;
}

bool readout_embed(readout *r, call *c, field input) {
    ask a = {0};
    weft_input *texts = NULL;
    bool embedded = ask_read_prompts(&a, c, input.json, input.path);
    if (embedded) {
        texts = calloc(a.n_prompts, sizeof *texts);
        embedded = texts ? embed_prompts(r, c, &a, texts, input) : fail_memory(&c->fault);
    }
    free(texts);
    ask_free(&a);
    return embedded;
}

bool readout_rerank(readout *r, call *c, const weft_input *query, const weft_input *texts, size_t n_texts,
                    field documents) {
    r->n_texts = n_texts;
    r->width = weft_model_score_count(c->service->model);
    const slice s = {.options = {.size = sizeof s.options}, .query = query, .texts = texts};
    return run_slices(r, c, s, r->width, n_texts, documents);
}

json_t *readout_row(const readout *r, size_t row) {
    json_t *numbers = json_array();
    for (size_t i = 0; i < r->width; i++)
        numbers = json_appended(numbers, json_real(r->values[row * r->width + i]));
    return numbers;
}

void readout_free(readout *r) {
    free(r->lengths);
    free(r->values);
}
