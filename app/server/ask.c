// An inner request's plain prompts, and its end.
#include "server/ask_parts.h"
#include "server/foreign.h"
#include "server/tool_use.h"

enum { MAX_PROMPTS = 2048 };

static const foreign_field CHAT_ONLY[] = {{"system", "make it part of the text, or use a chat", 0, 0}, {0}};

bool read_token(field f, const weft_model *model, weft_token *out) {
    const size_t n_vocab = weft_model_vocab_size(model);
    int64_t id = 0;
    TRY(require_field(f) && read_integer(f, INT64_MIN, INT64_MAX, &id));
    if (id < 0 || (uint64_t)id >= n_vocab)
        return refuse_field(f, "is the token %lld, outside the vocabulary of %zu", (long long)id, n_vocab);
    *out = (weft_token)id;
    return true;
}

bool add_tokens(token_list *list, const weft_token *tokens, size_t n_tokens, api_error *f) {
    weft_token *all = wf_buffer_reserve(&list->room, list->n_tokens + n_tokens, sizeof *all);
    if (!all) return fail_memory(f);
    if (n_tokens) memcpy(all + list->n_tokens, tokens, n_tokens * sizeof *tokens);
    list->n_tokens += n_tokens;
    return true;
}

bool add_text_tokens(token_list *list, const service *s, weft_input text, unsigned flags, wf_kept_part kept,
                     field origin) {
    const size_t limit = wf_counting_limit(s->n_context);
    weft_token *tokens;
    size_t n_tokens;
    weft_error err;
    const weft_status status = wf_tokenize_kept(
        s->model, &text, flags, kept, limit - wf_min(list->n_tokens, limit), &tokens, &n_tokens, &err);
    if (status == WEFT_CONTEXT_FULL) return fail_context(origin.error, origin.path, limit + 1, s->n_context);
    if (status != WEFT_OK) return fail_error(origin.error, origin.path, &err);
    const bool added = add_tokens(list, tokens, n_tokens, origin.error);
    weft_free(tokens);
    return added;
}

static bool add_piece(token_list *list, ask *a, const service *s, field piece, bool is_first) {
    if (json_is_number(piece.json)) {
        weft_token token = 0;
        a->has_unknown_token = !read_token(piece, s->model, &token);
        return !a->has_unknown_token && add_tokens(list, &token, 1, piece.error);
    }
    if (!json_is_string(piece.json)) return refuse_type(piece, "a string or a token");
    const weft_input text = {.bytes = json_string_value(piece.json),
                             .n_bytes = json_string_length(piece.json)};
    const unsigned flags = WEFT_PARSE_SPECIAL | (is_first && !a->is_bare ? WEFT_ADD_SPECIAL : 0);
    return add_text_tokens(list, s, text, flags, a->kept, piece);
}

static bool add_pieces(token_list *list, ask *a, const service *s, field prompt) {
    if (json_is_string(prompt.json))
        TRY(add_piece(list, a, s, prompt, true));
    else if (!json_is_array(prompt.json))
        return refuse_type(prompt, "a string or an array");
    for (size_t i = 0; i < json_array_size(prompt.json); i++)
        TRY(add_piece(list, a, s, field_item(prompt, i), i == 0));
    // An empty text starts from BOS, as in `weft complete`.
    const weft_token bos = weft_token_bos(s->model);
    if (list->n_tokens == 0 && json_is_string(prompt.json) && s->generates && bos >= 0)
        TRY(add_tokens(list, &bos, 1, prompt.error));
    return list->n_tokens > 0 || refuse_field(prompt, "must not be empty");
}

static bool read_prompt(ask *a, call *c, field prompt) {
    token_list list = {0};
    if (add_pieces(&list, a, c->service, prompt)) return ask_add_prompt(a, c, list.room.data, list.n_tokens);
    free(list.room.data);
    return false;
}

bool ask_has_several(const json_t *prompts) {
    for (size_t i = 0; i < json_array_size(prompts); i++)
        if (json_is_number(json_array_get(prompts, i))) return false;
    return json_array_size(prompts) > 0;
}

bool ask_read_prompts(ask *a, call *c, json_t *prompts, const char *name) {
    const field all = field_named(prompts, name, &c->error);
    const field body = field_root(c->body, &c->error);
    bool adds_special = true;
    TRY(require_field(all) && refuse_foreign(body, CHAT_ONLY));
    TRY(read_bool(field_any(body, NAMES("add_special_tokens", "add_bos_token")), &adds_special));
    a->is_bare = !adds_special;
    if (!ask_has_several(prompts)) return read_prompt(a, c, all);
    TRY(limit_items(all, MAX_PROMPTS));
    for (size_t i = 0; i < json_array_size(prompts); i++) TRY(read_prompt(a, c, field_item(all, i)));
    return true;
}

bool ask_add_prompt(ask *a, call *c, weft_token *tokens, size_t n_tokens) {
    ask_prompt *prompts = realloc(a->prompts, (a->n_prompts + 1) * sizeof *prompts);
    if (!prompts) {
        free(tokens);
        return fail_memory(&c->error);
    }
    a->prompts = prompts;
    prompts[a->n_prompts++] = (ask_prompt){.tokens = tokens, .n_tokens = n_tokens};
    return true;
}

void ask_free(ask *a) {
    for (size_t i = 0; i < a->n_prompts; i++) {
        free(a->prompts[i].tokens);
        weft_free(a->prompts[i].text);
    }
    free(a->prompts);
    tool_use_free(a->tools);
    weft_grammar_free(a->grammar);
    free(a->biases);
    free(a->own_stops);
    free(a->breakers);
    json_decref(a->fields);
}
