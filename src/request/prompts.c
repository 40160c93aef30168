#include "request/prompts.h"

#include "engine/internal.h"

enum { MAX_PROMPTS = 2048 };

// Agents look for these words, and then compact their history.
void wf_field_fail_context(wf_field_error *e, const char *field, size_t n_prompt, size_t n_context) {
    wf_field_fail(e, WEFT_CONTEXT_FULL, field,
                  "the request (%s%zu tokens) exceeds the available context size (%zu tokens); shorten it",
                  n_prompt > wf_counting_limit(n_context) ? "at least " : "", n_prompt, n_context);
    e->n_prompt = n_prompt;
    e->n_context = n_context;
}

bool wf_read_token(wf_field f, const weft_model *model, weft_token *out) {
    const size_t n_vocab = weft_model_vocab_size(model);
    int64_t id = 0;
    TRY(wf_require_field(f) && wf_read_integer(f, INT64_MIN, INT64_MAX, &id));
    if (id < 0 || (uint64_t)id >= n_vocab)
        return refuse_field(f, "is the token %lld, outside the vocabulary of %zu", (long long)id, n_vocab);
    *out = (weft_token)id;
    return true;
}

static size_t start_of(const wf_prompts *p, size_t index) {
    return index ? ((size_t *)p->ends.data)[index - 1] : 0;
}

weft_input wf_prompt_at(const wf_prompts *p, size_t index) {
    const size_t start = start_of(p, index);
    return (weft_input){.tokens = (weft_token *)p->tokens.data + start,
                        .n_tokens = start_of(p, index + 1) - start};
}

bool wf_add_tokens(wf_prompts *p, const weft_token *tokens, size_t n_tokens, wf_field origin) {
    weft_token *all = wf_buffer_reserve(&p->tokens, p->n_tokens + n_tokens, sizeof *all);
    if (!all) return fail_memory(origin.error);
    if (n_tokens) memcpy(all + p->n_tokens, tokens, n_tokens * sizeof *tokens);
    p->n_tokens += n_tokens;
    return true;
}

bool wf_add_text(wf_prompts *p, weft_input text, unsigned flags, wf_field origin) {
    const size_t limit = wf_counting_limit(p->n_context), n_open = p->n_tokens - start_of(p, p->n_prompts);
    weft_token *tokens;
    size_t n_tokens;
    weft_error err;
    const weft_status status = wf_tokenize_kept(p->model, &text, flags, p->kept,
                                                limit - wf_min(n_open, limit), &tokens, &n_tokens, &err);
    if (status == WEFT_CONTEXT_FULL) return fail_context(origin.error, origin.path, limit + 1, p->n_context);
    if (status != WEFT_OK) return fail_error(origin.error, origin.path, &err);
    const bool is_added = wf_add_tokens(p, tokens, n_tokens, origin);
    weft_free(tokens);
    return is_added;
}

bool wf_end_prompt(wf_prompts *p, wf_field origin) {
    size_t *ends = wf_buffer_reserve(&p->ends, p->n_prompts + 1, sizeof *ends);
    if (ends) ends[p->n_prompts++] = p->n_tokens;
    return ends || fail_memory(origin.error);
}

static unsigned flags_for(const wf_prompts *p, bool is_first) {
    return WEFT_PARSE_SPECIAL | (is_first && !p->is_bare ? WEFT_ADD_SPECIAL : 0);
}

// An empty text starts from BOS, in a model that generates.
static bool end_whole_prompt(wf_prompts *p, bool is_text, wf_field origin) {
    const weft_token bos = weft_token_bos(p->model);
    if (p->n_tokens == start_of(p, p->n_prompts)) {
        if (!is_text || !p->model->net.output) return refuse_field(origin, "must not be empty");
        if (bos < 0)
            return refuse_field(origin, "must not be empty, since the model has no BOS token to start from");
        TRY(wf_add_tokens(p, &bos, 1, origin));
    }
    return wf_end_prompt(p, origin);
}

bool wf_add_prompt(wf_prompts *p, weft_input prompt, wf_field origin) {
    for (size_t i = 0; !prompt.bytes && i < prompt.n_tokens; i++)
        if (!weft_token_text(p->model, prompt.tokens[i], &(size_t){0}))
            return refuse_field(origin, "has the token %d, outside the vocabulary of %zu",
                                (int)prompt.tokens[i], weft_model_vocab_size(p->model));
    TRY(prompt.bytes ? wf_add_text(p, prompt, flags_for(p, true), origin)
                     : wf_add_tokens(p, prompt.tokens, prompt.n_tokens, origin));
    return end_whole_prompt(p, prompt.bytes, origin);
}

static weft_input text_of(wf_field f) {
    return (weft_input){.bytes = json_string_value(f.json), .n_bytes = json_string_length(f.json)};
}

static bool add_piece(wf_prompts *p, wf_field piece, bool is_first) {
    if (json_is_string(piece.json)) return wf_add_text(p, text_of(piece), flags_for(p, is_first), piece);
    if (!json_is_number(piece.json)) return refuse_type(piece, "a string or a token");
    weft_token token = 0;
    p->has_unknown_token = !wf_read_token(piece, p->model, &token);
    return !p->has_unknown_token && wf_add_tokens(p, &token, 1, piece);
}

static bool read_prompt(wf_prompts *p, wf_field prompt) {
    if (json_is_string(prompt.json)) return wf_add_prompt(p, text_of(prompt), prompt);
    if (!json_is_array(prompt.json)) return refuse_type(prompt, "a string or an array");
    for (size_t i = 0; i < json_array_size(prompt.json); i++)
        TRY(add_piece(p, wf_field_item(prompt, i), i == 0));
    return end_whole_prompt(p, false, prompt);
}

bool wf_has_several_prompts(const json_t *prompts) {
    for (size_t i = 0; i < json_array_size(prompts); i++)
        if (json_is_number(json_array_get(prompts, i))) return false;
    return json_array_size(prompts) > 0;
}

bool wf_read_prompts(wf_prompts *p, wf_field prompts, wf_field body) {
    const wf_field system = wf_field_member(body, "system");
    bool adds_special = true;
    TRY(wf_require_field(prompts));
    if (system.json && !wf_field_is(system, ""))
        return refuse_field(system,
                            "is not supported with this value; make it part of the text, or use a chat");
    TRY(wf_read_bool(wf_field_any(body, NAMES("add_special_tokens", "add_bos_token")), &adds_special));
    p->is_bare = !adds_special;
    if (!wf_has_several_prompts(prompts.json)) return read_prompt(p, prompts);
    TRY(wf_limit_items(prompts, MAX_PROMPTS));
    for (size_t i = 0; i < json_array_size(prompts.json); i++) TRY(read_prompt(p, wf_field_item(prompts, i)));
    return true;
}

void wf_prompts_free(wf_prompts *p) {
    free(p->tokens.data);
    free(p->ends.data);
}
