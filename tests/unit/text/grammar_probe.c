// Lets scripts/check_schemas.py and the tests try grammars without running a model.
//
//   grammar_probe MODEL < REQUESTS
//
// A request is a line of JSON with `schema` or `gbnf`, which are texts, and perhaps `texts` and `n_samples`.
// Its answer has an `error`, or else says which texts were `accepted`, and has `samples` from random walks.
#include "text/buffer.h"
#include "walker.h"

static weft_status try_text(walker *w, const json_t *text, json_t *results) {
    weft_token *tokens;
    size_t n_tokens;
    bool accepted;
    WF_TRY(wf_tokenize(w->tokenizer, json_string_value(text), json_string_length(text), 0, &tokens, &n_tokens,
                       &w->err));
    const weft_status status = accepts(w, tokens, n_tokens, &accepted);
    free(tokens);
    json_array_append_new(results, json_boolean(accepted));
    return status;
}

// A walk that does not end gives null.
static weft_status sample(walker *w, json_t *results) {
    size_t n_tokens;
    WF_TRY(walk(w, &n_tokens));
    wf_builder text = {0};
    for (size_t i = 0, n_bytes; i < n_tokens; i++) {
        const char *bytes = wf_token_text(w->tokenizer, w->tokens[i], &n_bytes);
        wf_builder_add(&text, bytes, n_bytes);
    }
    json_t *result = n_tokens == MAX_TOKENS
                         ? json_null()
                         : json_stringn(text.n_bytes ? text.buffer.data : "", text.n_bytes);
    free(text.buffer.data);
    return json_array_append_new(results, result) == 0 ? WEFT_OK
                                                       : wf_fail(&w->err, WEFT_IO, "a sample is not UTF-8");
}

static weft_status try_grammar(walker *w, const weft_grammar *grammar, const json_t *request,
                               json_t *answer) {
    WF_TRY(wf_matcher_new(&w->matcher, grammar, w->index, NULL, &w->err));
    const json_t *texts = json_object_get(request, "texts");
    for (size_t i = 0; i < json_array_size(texts); i++)
        WF_TRY(try_text(w, json_array_get(texts, i), json_object_get(answer, "accepted")));
    for (json_int_t i = 0; i < json_integer_value(json_object_get(request, "n_samples")); i++)
        WF_TRY(sample(w, json_object_get(answer, "samples")));
    return WEFT_OK;
}

static weft_status serve(walker *w, const json_t *request, json_t *answer) {
    const json_t *gbnf = json_object_get(request, "gbnf"),
                 *source = gbnf ? gbnf : json_object_get(request, "schema");
    json_object_set_new(answer, "accepted", json_array());
    json_object_set_new(answer, "samples", json_array());
    weft_grammar *grammar;
    WF_TRY(wf_grammar_new(&grammar, w->tokenizer, gbnf ? WF_GBNF : WF_JSON_SCHEMA, json_string_value(source),
                          &w->err));
    const weft_status status = try_grammar(w, grammar, request, answer);
    weft_grammar_free(grammar);
    return status;
}

int main(int argc, char **argv) { return run_probe(argc, argv, serve); }
