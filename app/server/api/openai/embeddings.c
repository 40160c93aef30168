// /v1/embeddings, and /v1/rerank as Jina, Cohere, vLLM and TEI have it.
#include "server/api/embeddings.h"
#include "base/elementary.h"
#include "engine/inspect.h"
#include "server/api/openai/openai.h"

enum { MAX_DOCUMENTS = 10000 };

// Takes over `items`.
static json_t *describe_list(const call *c, const char *name, json_t *items, size_t n_tokens) {
    return json_pack("{s:s, s:o, s:o, s:{s:I, s:I}}", "object", "list", "model",
                     wf_json_text(c->service->name), name, items, "usage", "prompt_tokens",
                     (json_int_t)n_tokens, "total_tokens", (json_int_t)n_tokens);
}

// Embeddings

// Of the floats' bytes, which are little-endian on every CPU that weft runs on.
static json_t *json_base64(const float *values, size_t n_values) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    const uint8_t *bytes = (const uint8_t *)values;
    const size_t n_bytes = n_values * sizeof *values, n_digits = wf_div_up(n_bytes, 3) * 4;
    char *text = malloc(n_digits + 1), *end = text;
    if (!text) return NULL;
    for (size_t at = 0; at < n_bytes; at += 3) {
        const size_t n = wf_min(n_bytes - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < n; i++) group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++) *end++ = DIGITS[i <= n ? group >> (18 - 6 * i) & 63 : 64];
    }
    json_t *json = json_stringn(text, n_digits);
    free(text);
    return json;
}

static json_t *describe_embeddings(const embeddings *r, bool as_base64) {
    json_t *data = json_array();
    for (size_t i = 0; i < r->n_texts; i++) {
        json_t *row = as_base64 ? json_base64(r->values + i * r->width, r->width) : embeddings_row(r, i);
        data = json_appended(data, json_pack("{s:s, s:I, s:o}", "object", "embedding", "index", (json_int_t)i,
                                             "embedding", row));
    }
    return data;
}

bool handle_embeddings(call *c) {
    const wf_field body = body_of(c);
    if (c->service->pooling == WEFT_POOL_NONE)
        return refuse(&c->error.cause, NULL,
                      "--pooling none gives a row for each token, which only /embedding serves");
    int as_base64 = 0;
    TRY(wf_read_choice(wf_field_member(body, "encoding_format"), NAMES("float", "base64"), &as_base64));
    notice_unknown(c->service, body, EMBEDDING_FIELDS, NAMES("model", "input", "content", "encoding_format"));
    embeddings r = {0};
    const bool embedded = embeddings_embed(&r, c, wf_field_any(body, NAMES("input", "content")));
    if (embedded)
        exchange_reply_json(c->exchange, STATUS_OK,
                            describe_list(c, "data", describe_embeddings(&r, as_base64), r.n_tokens));
    embeddings_free(&r);
    return embedded;
}

// Reranking

typedef struct {
    size_t index;
    float score;
} rank;

typedef struct {
    weft_input query, *texts;
    rank *ranks;
    size_t n_texts, n_top;
    bool returns_texts, needs_sigmoid;
    bool is_bare; // TEI's form, in which `texts` are answered by a plain array
    embeddings scores;
} reranking;

static int best_first(const void *a, const void *b) {
    const rank *x = a, *y = b;
    if (x->score != y->score) return x->score < y->score ? 1 : -1;
    return (x->index > y->index) - (x->index < y->index);
}

static bool read_text(wf_field f, weft_input *out) {
    const wf_field text = json_is_object(f.json) ? wf_field_member(f, "text") : f;
    return wf_require_field(text) && wf_read_bytes(text, &out->bytes, &out->n_bytes);
}

static bool read_documents(reranking *k, wf_field documents) {
    TRY(wf_require_field(documents) && wf_expect_array(documents) &&
        wf_limit_items(documents, MAX_DOCUMENTS));
    k->n_texts = json_array_size(documents.json);
    k->texts = calloc(k->n_texts + 1, sizeof *k->texts);
    k->ranks = calloc(k->n_texts + 1, sizeof *k->ranks);
    if (!k->texts || !k->ranks) return fail_memory(documents.error);
    for (size_t i = 0; i < k->n_texts; i++) TRY(read_text(wf_field_item(documents, i), &k->texts[i]));
    return true;
}

// A cross-encoder gives logits, and a decoder, which has no layout for pairs, probabilities.
static bool read_scale(reranking *k, const weft_model *model, wf_field body) {
    const wf_pair_layout layout = wf_tokenizer_pair_layout(wf_model_tokenizer(model));
    const wf_field raw = wf_field_member(body, "raw_scores"),
                   activation = wf_field_any(body, NAMES("use_activation", "activation"));
    const bool has_logits = layout.first >= 0 && layout.last >= 0;
    bool wants_logits = has_logits;
    TRY(wf_read_bool(raw, &wants_logits));
    bool wants_probabilities = !wants_logits;
    TRY(wf_read_bool(activation, &wants_probabilities));
    k->needs_sigmoid = has_logits && wants_probabilities;
    if (has_logits || wants_probabilities) return true;
    return refuse_field(activation.json ? activation : raw,
                        "asks for logits, but this model gives probabilities; leave it out");
}

static json_t *describe_rank(const reranking *k, rank r) {
    const double score = k->needs_sigmoid ? 1 / (1 + wf_exp(-r.score)) : r.score;
    json_t *result = json_pack("{s:I, s:f}", "index", (json_int_t)r.index,
                               k->is_bare ? "score" : "relevance_score", score);
    if (!k->returns_texts) return result;
    json_t *text = json_pack("{s:s%}", "text", k->texts[r.index].bytes, k->texts[r.index].n_bytes);
    return k->is_bare ? json_joined(result, text) : json_with(result, "document", text);
}

static bool rerank(reranking *k, call *c) {
    const wf_field body = body_of(c), documents = wf_field_any(body, NAMES("documents", "texts"));
    k->is_bare = !wf_field_member(body, "documents").json;
    TRY(read_text(wf_field_member(body, "query"), &k->query) && read_documents(k, documents));
    TRY(wf_read_size(wf_field_any(body, NAMES("top_n", "top_k")), 0, SIZE_MAX, &k->n_top));
    if (k->n_top == 0) k->n_top = SIZE_MAX; // as in vLLM
    TRY(wf_read_bool(wf_field_any(body, NAMES("return_documents", "return_text")), &k->returns_texts));
    notice_unknown(c->service, body, EMBEDDING_FIELDS,
                   NAMES("raw_scores", "use_activation", "activation", "model", "query", "documents", "texts",
                         "top_n", "top_k", "return_documents", "return_text"));
    TRY(read_scale(k, c->service->model, body));
    TRY(embeddings_rerank(&k->scores, c, &k->query, k->texts, k->n_texts, documents));
    for (size_t i = 0; i < k->n_texts; i++) k->ranks[i] = (rank){i, k->scores.values[i * k->scores.width]};
    qsort(k->ranks, k->n_texts, sizeof *k->ranks, best_first);
    json_t *results = json_array();
    for (size_t i = 0; i < wf_min(k->n_top, k->n_texts); i++)
        results = json_appended(results, describe_rank(k, k->ranks[i]));
    exchange_reply_json(c->exchange, STATUS_OK,
                        k->is_bare ? results : describe_list(c, "results", results, k->scores.n_tokens));
    return true;
}

bool handle_rerank(call *c) {
    reranking k = {0};
    const bool answered = rerank(&k, c);
    embeddings_free(&k.scores);
    free(k.texts);
    free(k.ranks);
    return answered;
}
