// Lets scripts/check_schemas.py and the tests try grammars without running a model.
//
//   grammar_probe MODEL < REQUESTS
//
// A request is a line of JSON with `schema` or `gbnf`, which are texts, and perhaps `texts` and `n_samples`.
// Its answer has an `error`, or else says which texts were `accepted`, and has `samples` from random walks.
#include "base/random.h"
#include "engine/inspect.h"
#include "text/grammar/matcher.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_TOKENS = 3000, MAX_BYTES = 1 << 20 };

typedef struct {
    const wf_tokenizer *tokenizer;
    wf_token_index *index;
    wf_matcher *matcher;
    weft_token by_byte[256];
    uint64_t seed;
    weft_token tokens[MAX_TOKENS];
    char text[MAX_BYTES];
    weft_error err;
} probe;

static bool may_end(const probe *p, const uint64_t *mask) {
    for (size_t i = 0; i < p->index->n_mask_words; i++)
        if (mask[i] & p->index->end_mask[i]) return true;
    return false;
}

static weft_status accepts(probe *p, const weft_token *tokens, size_t n_tokens, bool *accepted) {
    wf_matcher_truncate(p->matcher, 0);
    *accepted = true;
    for (size_t i = 0; *accepted && i <= n_tokens; i++) {
        const uint64_t *mask;
        WF_TRY(wf_matcher_mask(p->matcher, tokens, i, &mask, &p->err));
        *accepted = i < n_tokens ? wf_mask_has(mask, (size_t)tokens[i]) : may_end(p, mask);
    }
    return WEFT_OK;
}

static weft_status try_text(probe *p, const json_t *text, json_t *results) {
    weft_token *tokens;
    size_t n_tokens;
    bool accepted;
    WF_TRY(wf_tokenize(p->tokenizer, json_string_value(text), json_string_length(text), 0, &tokens, &n_tokens,
                       &p->err));
    const weft_status status = accepts(p, tokens, n_tokens, &accepted);
    free(tokens);
    json_array_append_new(results, json_boolean(accepted));
    return status;
}

// Any allowed token, but ever more often one that closes something, so that walks end.
static weft_token pick(probe *p, const uint64_t *mask, size_t n_so_far) {
    const size_t n_vocab = wf_tokenizer_size(p->tokenizer);
    const bool hurries = wf_random_next(&p->seed) % 400 < 20 + wf_min(n_so_far, 280);
    if (hurries && may_end(p, mask)) mask = p->index->end_mask;
    static const char CLOSERS[] = "\"]}]},@.0";
    for (size_t i = 0, first = wf_random_next(&p->seed) % 100; hurries && i < strlen(CLOSERS); i++) {
        const weft_token closer = p->by_byte[(uint8_t)CLOSERS[(first + i) % strlen(CLOSERS)]];
        if (closer >= 0 && wf_mask_has(mask, (size_t)closer)) return closer;
    }
    size_t n_allowed = 0, token = 0;
    for (size_t i = 0; i < p->index->n_mask_words; i++) n_allowed += (size_t)__builtin_popcountll(mask[i]);
    for (size_t n_skipped = wf_random_next(&p->seed) % wf_max(n_allowed, 1); token + 1 < n_vocab; token++)
        if (wf_mask_has(mask, token) && n_skipped-- == 0) break;
    return (weft_token)token;
}

// A walk that does not end gives null.
static weft_status sample(probe *p, json_t *results) {
    wf_matcher_truncate(p->matcher, 0);
    size_t n_bytes = 0;
    for (size_t i = 0; i < MAX_TOKENS; i++) {
        const uint64_t *mask;
        WF_TRY(wf_matcher_mask(p->matcher, p->tokens, i, &mask, &p->err));
        p->tokens[i] = pick(p, mask, i);
        if (wf_token_is_end(p->tokenizer, p->tokens[i]))
            return json_array_append_new(results, json_stringn(p->text, n_bytes)) == 0
                       ? WEFT_OK
                       : wf_fail(&p->err, WEFT_IO, "a sample is not UTF-8");
        size_t n;
        const char *bytes = wf_token_text(p->tokenizer, p->tokens[i], &n);
        if (n > MAX_BYTES - n_bytes) break;
        memcpy(p->text + n_bytes, bytes, n);
        n_bytes += n;
    }
    json_array_append_new(results, json_null());
    return WEFT_OK;
}

static weft_status try_grammar(probe *p, const weft_grammar *grammar, const json_t *request, json_t *answer) {
    WF_TRY(wf_matcher_new(&p->matcher, grammar, p->index, NULL, &p->err));
    const json_t *texts = json_object_get(request, "texts");
    for (size_t i = 0; i < json_array_size(texts); i++)
        WF_TRY(try_text(p, json_array_get(texts, i), json_object_get(answer, "accepted")));
    for (json_int_t i = 0; i < json_integer_value(json_object_get(request, "n_samples")); i++)
        WF_TRY(sample(p, json_object_get(answer, "samples")));
    return WEFT_OK;
}

static void serve(probe *p, const json_t *request) {
    const json_t *gbnf = json_object_get(request, "gbnf"),
                 *source = gbnf ? gbnf : json_object_get(request, "schema");
    json_t *answer = json_pack("{s[] s[]}", "accepted", "samples");
    weft_grammar *grammar;
    weft_status status = wf_grammar_new(&grammar, p->tokenizer, gbnf ? WF_GBNF : WF_JSON_SCHEMA,
                                        json_string_value(source), &p->err);
    if (status == WEFT_OK) status = try_grammar(p, grammar, request, answer);
    if (status != WEFT_OK) json_object_set_new(answer, "error", json_string(p->err.message));
    json_dumpf(answer, stdout, JSON_ENSURE_ASCII);
    puts("");
    fflush(stdout);
    json_decref(answer);
    wf_matcher_free(p->matcher);
    p->matcher = NULL;
    wf_grammar_free(grammar);
}

int main(int argc, char **argv) {
    static probe p;
    weft_model *model;
    const weft_model_options options = {.size = sizeof options, .tokenizer_only = true};
    if (weft_model_open(&model, argc == 2 ? argv[1] : NULL, &options, &p.err) != WEFT_OK ||
        wf_token_index_new(&p.index, p.tokenizer = wf_model_tokenizer(model), &p.err) != WEFT_OK) {
        fprintf(stderr, "%s\n", p.err.message);
        return 1;
    }
    memset(p.by_byte, -1, sizeof p.by_byte);
    for (size_t token = 0, n_bytes; token < wf_tokenizer_size(p.tokenizer); token++) {
        const char *bytes = wf_matchable_bytes(p.tokenizer, (weft_token)token, &n_bytes);
        if (n_bytes == 1) p.by_byte[(uint8_t)*bytes] = (weft_token)token;
    }
    for (json_t *request; (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL));
         json_decref(request))
        serve(&p, request);
    wf_token_index_free(p.index);
    weft_model_free(model);
    return 0;
}
