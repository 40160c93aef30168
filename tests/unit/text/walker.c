#include "walker.h"

#include "base/random.h"
#include "engine/inspect.h"

#include <stdio.h>

static bool may_end(const walker *w, const uint64_t *mask) {
    for (size_t i = 0; i < w->index->n_mask_words; i++)
        if (mask[i] & w->index->end_mask[i]) return true;
    return false;
}

weft_status accepts(walker *w, const weft_token *tokens, size_t n_tokens, bool *accepted) {
    wf_matcher_truncate(w->matcher, 0);
    *accepted = true;
    for (size_t i = 0; *accepted && i <= n_tokens; i++) {
        const uint64_t *mask;
        WF_TRY(wf_matcher_mask(w->matcher, tokens, i, &mask, &w->err));
        *accepted = i < n_tokens ? wf_mask_has(mask, (size_t)tokens[i]) : may_end(w, mask);
    }
    return WEFT_OK;
}

// Any allowed token, but ever more often one that closes something, so that walks end.
static weft_token pick(walker *w, const uint64_t *mask, size_t n_so_far) {
    const size_t n_vocab = wf_tokenizer_size(w->tokenizer);
    const bool hurries = wf_random_next(&w->seed) % 400 < 20 + wf_min(n_so_far, 280);
    if (hurries && may_end(w, mask)) mask = w->index->end_mask;
    for (size_t i = 0, first = wf_random_next(&w->seed) % 100; hurries && i < w->n_closers; i++) {
        const weft_token closer = w->closers[(first + i) % w->n_closers];
        if (closer >= 0 && wf_mask_has(mask, (size_t)closer)) return closer;
    }
    size_t n_allowed = 0, token = 0;
    for (size_t i = 0; i < w->index->n_mask_words; i++) n_allowed += (size_t)__builtin_popcountll(mask[i]);
    for (size_t n_skipped = wf_random_next(&w->seed) % wf_max(n_allowed, 1); token + 1 < n_vocab; token++)
        if (wf_mask_has(mask, token) && n_skipped-- == 0) break;
    return (weft_token)token;
}

weft_status walk(walker *w, size_t *n_tokens) {
    wf_matcher_truncate(w->matcher, 0);
    for (*n_tokens = 0; *n_tokens < MAX_TOKENS; ++*n_tokens) {
        const uint64_t *mask;
        WF_TRY(wf_matcher_mask(w->matcher, w->tokens, *n_tokens, &mask, &w->err));
        w->tokens[*n_tokens] = pick(w, mask, *n_tokens);
        if (wf_token_is_end(w->tokenizer, w->tokens[*n_tokens])) break;
    }
    return WEFT_OK;
}

static void find_bytes(walker *w) {
    memset(w->by_byte, -1, sizeof w->by_byte);
    for (size_t token = 0, n_bytes; token < wf_tokenizer_size(w->tokenizer); token++) {
        const char *bytes = wf_matchable_bytes(w->tokenizer, (weft_token)token, &n_bytes);
        if (n_bytes == 1) w->by_byte[(uint8_t)*bytes] = (weft_token)token;
    }
}

int run_probe(int argc, char **argv, weft_status (*serve)(walker *w, const json_t *request, json_t *answer)) {
    static walker w;
    const weft_model_options options = {.size = sizeof options, .tokenizer_only = true};
    if (weft_model_open(&w.model, argc == 2 ? argv[1] : NULL, &options, &w.err) != WEFT_OK ||
        wf_token_index_new(&w.index, w.tokenizer = wf_model_tokenizer(w.model), &w.err) != WEFT_OK) {
        fprintf(stderr, "%s\n", w.err.message);
        return 1;
    }
    find_bytes(&w);
    for (json_t *request; (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL));
         json_decref(request)) {
        w.n_closers = 0;
        for (const char *c = "\"]}]},@.0"; *c; c++) w.closers[w.n_closers++] = w.by_byte[(uint8_t)*c];
        json_t *answer = json_object();
        if (serve(&w, request, answer) != WEFT_OK)
            json_object_set_new(answer, "error", json_string(w.err.message));
        json_dumpf(answer, stdout, JSON_ENSURE_ASCII);
        puts("");
        fflush(stdout);
        json_decref(answer);
        wf_matcher_free(w.matcher);
        w.matcher = NULL;
    }
    wf_token_index_free(w.index);
    weft_model_free(w.model);
    return 0;
}
