#include "engine/embedding/text_tokens.h"

#include "engine/internal.h"

#include <stdlib.h>
#include <string.h>

static const char QUERY[] = "{query}", DOCUMENT[] = "{document}";

weft_status wf_tokenize_kept(const weft_model *model, const weft_input *text, unsigned flags,
                             wf_kept_part kept, size_t enough, weft_token **tokens, size_t *n_tokens,
                             weft_error *err) {
    enum { FIRST_BYTES = 1 << 18, GROWTH = 4 };
    if (kept == WF_KEEP_ALL)
        return wf_tokenize_within(model->tokenizer, text->bytes, NULL, text->n_bytes, flags, enough, tokens,
                                  n_tokens, err);
    for (size_t n = wf_min(FIRST_BYTES, text->n_bytes);; n = wf_min(GROWTH * n, text->n_bytes)) {
        const char *part = kept == WF_KEEP_END ? text->bytes + text->n_bytes - n : text->bytes;
        WF_TRY(wf_tokenize(model->tokenizer, part, n, flags, tokens, n_tokens, err));
        if (n == text->n_bytes || *n_tokens > enough) return WEFT_OK;
        free(*tokens);
        *tokens = NULL;
    }
}

static weft_status too_long(wf_text_tokens *t, const wf_text_rules *rules, weft_error *err) {
    t->n_whole = wf_counting_limit(rules->limit) + 1;
    return wf_fail(err, WEFT_CONTEXT_FULL, "at least %zu tokens do not fit in the context of %zu", t->n_whole,
                   rules->limit);
}

static weft_status read_text(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *text,
                             unsigned flags, bool may_cut, weft_error *err) {
    const weft_model *model = rules->model;
    if (text->bytes) {
        const wf_kept_part kept = wf_part_to_keep(rules, may_cut);
        const weft_status status = wf_tokenize_kept(model, text, flags, kept, wf_counting_limit(rules->limit),
                                                    &out->tokens, &out->n_tokens, err);
        return status == WEFT_CONTEXT_FULL ? too_long(out, rules, err) : status;
    }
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

// Drops the tokens that follow the first `n_head`, until `n_kept` are left.
static void drop_after(wf_text_tokens *t, size_t n_head, size_t n_kept) {
    if (n_kept >= t->n_tokens) return;
    const size_t n_tail = n_kept - n_head;
    memmove(t->tokens + n_head, t->tokens + t->n_tokens - n_tail, n_tail * sizeof *t->tokens);
    t->n_tokens = n_kept;
}

// A cut keeps the first `n_head` tokens, and the last `n_tail`.
static weft_status fit(wf_text_tokens *t, size_t n_head, size_t n_tail, const wf_text_rules *rules,
                       weft_error *err) {
    t->n_whole = t->n_tokens;
    WF_TRY(check_length(t->n_whole, n_tail, rules, err));
    drop_after(t, rules->cuts_start ? n_head : rules->limit - n_tail, rules->limit);
    t->n_first = t->n_tokens;
    return WEFT_OK;
}

weft_status wf_tokens_of_text(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *text,
                              weft_error *err) {
    WF_TRY(read_text(out, rules, text, WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL, rules->truncate, err));
    const wf_pair_layout layout = wf_tokenizer_pair_layout(rules->model->tokenizer);
    const size_t n = out->n_tokens;
    return fit(out, n > 0 && out->tokens[0] == layout.first, n > 0 && out->tokens[n - 1] == layout.last,
               rules, err);
}

// One text of a pair

static void cut(wf_text_tokens *t, size_t n_kept, const wf_text_rules *rules) {
    drop_after(t, rules->cuts_start ? 0 : n_kept, n_kept);
}

// `n_whole` is its length before the cut to `max`.
static weft_status read_half(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *text,
                             size_t max, weft_error *err) {
    WF_TRY(read_text(out, rules, text, 0, rules->truncate || max, err));
    out->n_whole = out->n_tokens;
    if (max) cut(out, max, rules);
    return WEFT_OK;
}

// A cross-encoder's pair

static void append(wf_text_tokens *t, const weft_token *tokens, size_t n) {
    if (n > 0) memcpy(t->tokens + t->n_tokens, tokens, n * sizeof *tokens);
    t->n_tokens += n;
}

// As the tokenizers package does by default: the longer text gives way, until both must.
static void share_tokens(size_t *a, size_t *b, size_t n_free) {
    size_t *shorter = *a <= *b ? a : b, *longer = *a <= *b ? b : a;
    *shorter = wf_min(*shorter, n_free / 2);
    *longer = n_free - *shorter;
}

static weft_status join(wf_text_tokens *out, const wf_text_rules *rules, wf_text_tokens a, wf_text_tokens b,
                        weft_error *err) {
    const wf_pair_layout layout = wf_tokenizer_pair_layout(rules->model->tokenizer);
    const size_t n_fixed = (layout.first >= 0) + layout.n_between + (layout.last >= 0);
    out->n_whole = n_fixed + a.n_tokens + b.n_tokens;
    WF_TRY(check_length(out->n_whole, n_fixed, rules, err));
    size_t n_a = a.n_tokens, n_b = b.n_tokens;
    if (out->n_whole > rules->limit) share_tokens(&n_a, &n_b, rules->limit - n_fixed);
    cut(&a, n_a, rules);
    cut(&b, n_b, rules);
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

static weft_status write_question(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *query,
                                  const weft_input *document, weft_error *err) {
    const weft_model *m = rules->model;
    question q = {0};
    const char *tail = fill(&q, m->net.head.question, query, document);
    q.bytes = malloc(q.n_bytes + 1);
    q.is_plain = malloc(q.n_bytes + 1);
    wf_text_tokens end = {0};
    weft_status status = q.bytes && q.is_plain ? WEFT_OK : wf_fail_memory(err, "joining a pair");
    if (status == WEFT_OK) {
        fill(&q, m->net.head.question, query, document);
        status = wf_tokenize_within(m->tokenizer, q.bytes, q.is_plain, q.n_bytes, WEFT_PARSE_SPECIAL,
                                    SIZE_MAX, &out->tokens, &out->n_tokens, err);
    }
    if (status == WEFT_OK)
        status = read_text(&end, rules, &(weft_input){.bytes = tail, .n_bytes = strlen(tail)},
                           WEFT_PARSE_SPECIAL, false, err);
    free(q.bytes);
    free(q.is_plain);
    free(end.tokens);
    const wf_text_rules from_end = {.model = m, .limit = rules->limit, .truncate = rules->truncate};
    return status == WEFT_OK ? fit(out, 0, end.n_tokens, &from_end, err) : status;
}

// A question is tokenized as one text, so what has been cut is spelled again. The caller frees `*own`.
static weft_status spell(weft_input *text, char **own, const wf_text_rules *rules, wf_text_tokens *t,
                         weft_error *err) {
    if (t->n_whole > wf_counting_limit(rules->limit)) cut(t, wf_counting_limit(rules->limit), rules);
    if (t->n_tokens == t->n_whole) return WEFT_OK;
    WF_TRY(wf_detokenize(rules->model->tokenizer, t->tokens, t->n_tokens, 0, own, &text->n_bytes, err));
    text->bytes = *own;
    return WEFT_OK;
}

static weft_status ask_cut(wf_text_tokens *out, const wf_text_rules *rules, weft_input query,
                           weft_input document, wf_text_tokens *a, wf_text_tokens *b, weft_error *err) {
    if (!query.bytes || !document.bytes)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "this reranker takes texts as bytes, not as tokens");
    char *own_query = NULL, *own_document = NULL;
    weft_status status = spell(&query, &own_query, rules, a, err);
    if (status == WEFT_OK) status = spell(&document, &own_document, rules, b, err);
    if (status == WEFT_OK) status = write_question(out, rules, &query, &document, err);
    free(own_query);
    free(own_document);
    return status;
}

// Only the whole question tells how much of the document's start must go.
static weft_status fit_question(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *query,
                                const weft_input *document, wf_text_tokens *a, wf_text_tokens *b,
                                weft_error *err) {
    WF_TRY(ask_cut(out, rules, *query, *document, a, b, err));
    const size_t n_whole = out->n_whole;
    if (!rules->cuts_start || n_whole <= rules->limit) return WEFT_OK;
    cut(b, b->n_tokens - wf_min(b->n_tokens, n_whole - rules->limit), rules);
    free(out->tokens);
    out->tokens = NULL;
    WF_TRY(ask_cut(out, rules, *query, *document, a, b, err));
    out->n_whole = n_whole;
    return WEFT_OK;
}

weft_status wf_tokens_of_pair(wf_text_tokens *out, const wf_text_rules *rules, const weft_input *query,
                              const weft_input *document, weft_error *err) {
    wf_text_tokens a = {0}, b = {0};
    weft_status status = read_half(&a, rules, query, rules->max_query, err);
    if (status != WEFT_OK) wf_error_prefix(err, "its query");
    if (status == WEFT_OK) status = read_half(&b, rules, document, rules->max_document, err);
    if (status == WEFT_CONTEXT_FULL) out->n_whole = wf_counting_limit(rules->limit) + 1;
    if (status == WEFT_OK)
        status = rules->model->net.head.question ? fit_question(out, rules, query, document, &a, &b, err)
                                                 : join(out, rules, a, b, err);
    free(a.tokens);
    free(b.tokens);
    return status;
}
