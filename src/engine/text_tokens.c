#include "engine/text_tokens.h"

#include <stdlib.h>
#include <string.h>

static const char QUERY[] = "{query}", DOCUMENT[] = "{document}";

static weft_status read_text(wf_text_tokens *out, const weft_model *model, const weft_input *text,
                             unsigned flags, weft_error *err) {
    if (text->bytes)
        return wf_tokenize(model->tokenizer, text->bytes, text->n_bytes, flags, &out->tokens, &out->n_tokens,
                           err);
    if (!text->tokens) return wf_fail(err, WEFT_BAD_ARGUMENT, "it has neither bytes nor tokens");
    const size_t n_vocab = model->net.shape.n_vocab;
    for (size_t i = 0; i < text->n_tokens; i++)
        if (text->tokens[i] < 0 || (size_t)text->tokens[i] >= n_vocab)
            return wf_fail(err, WEFT_BAD_ARGUMENT, "token %d is outside the vocabulary of %zu",
                           (int)text->tokens[i], n_vocab);
    out->tokens = calloc(text->n_tokens + 1, sizeof *out->tokens);
    if (!out->tokens) return wf_fail_memory(err, "copying tokens");
    out->n_tokens = text->n_tokens;
    memcpy(out->tokens, text->tokens, text->n_tokens * sizeof *out->tokens);
    return WEFT_OK;
}

// `n_fixed` of the tokens cannot be cut.
static weft_status check_length(size_t n_tokens, size_t n_fixed, const wf_text_rules *rules,
                                weft_error *err) {
    if (n_tokens == 0) return wf_fail(err, WEFT_BAD_ARGUMENT, "it has no tokens");
    if (n_tokens <= rules->limit || (rules->truncate && n_fixed < rules->limit)) return WEFT_OK;
    return wf_fail(err, WEFT_CONTEXT_FULL, "%zu tokens do not fit in the context of %zu", n_tokens,
                   rules->limit);
}

// A cut keeps the last `n_tail` tokens.
static weft_status fit(wf_text_tokens *t, size_t n_tail, const wf_text_rules *rules, weft_error *err) {
    t->n_whole = t->n_tokens;
    WF_TRY(check_length(t->n_whole, n_tail, rules, err));
    t->n_first = t->n_tokens = wf_min(t->n_whole, rules->limit);
    if (t->n_tokens < t->n_whole)
        memmove(t->tokens + t->n_tokens - n_tail, t->tokens + t->n_whole - n_tail,
                n_tail * sizeof *t->tokens);
    return WEFT_OK;
}

weft_status wf_tokens_of_text(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *text,
                              weft_error *err) {
    WF_TRY(read_text(out, rules->model, text, WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL, err));
    const weft_token last = wf_tokenizer_pair_layout(rules->model->tokenizer).last;
    return fit(out, out->n_tokens > 0 && out->tokens[out->n_tokens - 1] == last, rules, err);
}

// A cross-encoder's pair

static void append(wf_text_tokens *t, const weft_token *tokens, size_t n) {
    if (n > 0) memcpy(t->tokens + t->n_tokens, tokens, n * sizeof *tokens);
    t->n_tokens += n;
}

// As the tokenizers package does by default: the longer text gives way, until both must.
static void share_room(size_t *a, size_t *b, size_t room) {
    size_t *shorter = *a <= *b ? a : b, *longer = *a <= *b ? b : a;
    *shorter = wf_min(*shorter, room / 2);
    *longer = room - *shorter;
}

static weft_status join(wf_text_tokens *out, const wf_text_rules *rules, wf_text_tokens a, wf_text_tokens b,
                        weft_error *err) {
    const wf_pair_layout layout = wf_tokenizer_pair_layout(rules->model->tokenizer);
    const size_t n_fixed = (layout.first >= 0) + layout.n_between + (layout.last >= 0);
    out->n_whole = n_fixed + a.n_tokens + b.n_tokens;
    WF_TRY(check_length(out->n_whole, n_fixed, rules, err));
    if (out->n_whole > rules->limit) share_room(&a.n_tokens, &b.n_tokens, rules->limit - n_fixed);
    out->tokens = calloc(wf_min(out->n_whole, rules->limit), sizeof *out->tokens);
    if (!out->tokens) return wf_fail_memory(err, "joining a pair");
    append(out, &layout.first, layout.first >= 0);
    append(out, a.tokens, a.n_tokens);
    append(out, layout.between, layout.n_between);
    out->n_first = out->n_tokens;
    append(out, b.tokens, b.n_tokens);
    append(out, &layout.last, layout.last >= 0);
    if (layout.second_type == 0) out->n_first = out->n_tokens;
    return WEFT_OK;
}

// A decoder's question

typedef struct {
    char *bytes; // NULL to count only
    bool *is_plain;
    size_t n_bytes;
} question;

// Returns the part of the pattern after its last placeholder.
static const char *fill(question *q, const char *pattern, const weft_input *query,
                        const weft_input *document) {
    const char *tail = pattern;
    for (q->n_bytes = 0; *pattern;) {
        const bool is_query = strncmp(pattern, QUERY, strlen(QUERY)) == 0;
        const bool is_plain = is_query || strncmp(pattern, DOCUMENT, strlen(DOCUMENT)) == 0;
        const weft_input part = is_query   ? *query
                                : is_plain ? *document
                                           : (weft_input){.bytes = pattern, .n_bytes = 1};
        if (q->bytes) {
            memcpy(q->bytes + q->n_bytes, part.bytes, part.n_bytes);
            memset(q->is_plain + q->n_bytes, is_plain, part.n_bytes);
        }
        q->n_bytes += part.n_bytes;
        pattern += is_query ? strlen(QUERY) : is_plain ? strlen(DOCUMENT) : 1;
        if (is_plain) tail = pattern;
    }
    return tail;
}

static weft_status ask(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *query,
                       const weft_input *document, weft_error *err) {
    if (!query->bytes || !document->bytes)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "this reranker takes texts as bytes, not as tokens");
    const weft_model *m = rules->model;
    question q = {0};
    const char *tail = fill(&q, m->net.readout.question, query, document);
    q.bytes = malloc(q.n_bytes + 1);
    q.is_plain = malloc(q.n_bytes + 1);
    wf_text_tokens end = {0};
    weft_status status = q.bytes && q.is_plain ? WEFT_OK : wf_fail_memory(err, "joining a pair");
    if (status == WEFT_OK) {
        fill(&q, m->net.readout.question, query, document);
        status = wf_tokenize_masked(m->tokenizer, q.bytes, q.is_plain, q.n_bytes, WEFT_PARSE_SPECIAL,
                                    &out->tokens, &out->n_tokens, err);
    }
    if (status == WEFT_OK)
        status = read_text(&end, m, &(weft_input){.bytes = tail, .n_bytes = strlen(tail)}, WEFT_PARSE_SPECIAL,
                           err);
    free(q.bytes);
    free(q.is_plain);
    free(end.tokens);
    return status == WEFT_OK ? fit(out, end.n_tokens, rules, err) : status;
}

weft_status wf_tokens_of_pair(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *query,
                              const weft_input *document, weft_error *err) {
    if (rules->model->net.readout.question) return ask(out, rules, query, document, err);
    wf_text_tokens a = {0}, b = {0};
    weft_status status = read_text(&a, rules->model, query, 0, err);
    if (status != WEFT_OK) wf_error_prefix(err, "its query");
    if (status == WEFT_OK) status = read_text(&b, rules->model, document, 0, err);
    if (status == WEFT_OK) status = join(out, rules, a, b, err);
    free(a.tokens);
    free(b.tokens);
    return status;
}
