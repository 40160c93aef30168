// llama-server's routes that generate nothing: tokens, prompts and embeddings of a text.
#include "engine/inspect.h"
#include "server/api/custom_tool.h"
#include "server/api/embeddings.h"
#include "server/api/llama/llama.h"
#include "server/api/logprobs.h"
#include "text/utf8.h"

json_t *llama_tokens(const weft_token *tokens, size_t first, size_t end) {
    json_t *ids = json_array();
    for (size_t i = first; i < end; i++) ids = json_appended(ids, json_integer(tokens[i]));
    return ids;
}

// A piece that is not UTF-8 is given as its bytes.
static json_t *describe_pieces(const weft_model *model, const weft_token *tokens, size_t n_tokens) {
    json_t *pieces = json_array();
    for (size_t i = 0; i < n_tokens; i++) {
        size_t n = 0;
        const char *text = weft_token_text(model, tokens[i], &n);
        json_t *piece = wf_utf8_valid_prefix(text, n) == n ? wf_json_bytes(text, n) : describe_bytes(text, n);
        pieces = json_appended(pieces, json_pack("{s:i, s:o}", "id", (int)tokens[i], "piece", piece));
    }
    return pieces;
}

bool llama_tokenize(call *c) {
    const weft_model *model = c->service->model;
    const wf_field body = body_of(c),
                   content = wf_field_any(body, NAMES("content", "prompt", "text", "inputs"));
    const char *text = "";
    size_t n_bytes = 0, n_tokens = 0;
    bool adds_special = false, parses_special = true, has_pieces = false;
    if (!content.json && wf_field_member(body, "messages").json)
        return refuse_field(content, "is required; /apply-template gives the text of 'messages'");
    TRY(wf_read_bytes(content, &text, &n_bytes) &&
        wf_read_bool(wf_field_member(body, "with_pieces"), &has_pieces));
    TRY(wf_read_bool(wf_field_any(body, NAMES("add_special", "add_special_tokens")), &adds_special));
    TRY(wf_read_bool(wf_field_member(body, "parse_special"), &parses_special));
    const unsigned flags = (adds_special ? WEFT_ADD_SPECIAL : 0) | (parses_special ? WEFT_PARSE_SPECIAL : 0);
    weft_token *tokens = NULL;
    weft_error err;
    const size_t cost = has_pieces ? OBJECT_COST : NUMBER_COST, most = MAX_RESERVED_BYTES / cost;
    const weft_status status = wf_tokenize_within(wf_model_tokenizer(model), text, NULL, n_bytes, flags, most,
                                                  &tokens, &n_tokens, &err);
    if (status == WEFT_CONTEXT_FULL)
        return fail(&c->error, STATUS_TOO_LARGE, content.path, "has more than %zu tokens; send it in parts",
                    most);
    if (status != WEFT_OK) return fail_error(&c->error.cause, content.path, &err);
    const bool fits = reserve_memory(&c->memory, n_tokens, cost, content.path, &c->error);
    if (fits) {
        json_t *list =
            has_pieces ? describe_pieces(model, tokens, n_tokens) : llama_tokens(tokens, 0, n_tokens);
        exchange_reply_json(c->exchange, STATUS_OK, json_pack("{s:o}", "tokens", list));
    }
    weft_free(tokens);
    return fits;
}

// The tokens' own bytes are joined, as in llama-server, so a part of a text keeps its first space.
static bool join_tokens(wf_held_text *joined, const weft_model *model, wf_field tokens) {
    TRY(wf_expect_array(tokens));
    for (size_t i = 0; i < json_array_size(tokens.json); i++) {
        weft_token token = 0;
        size_t n_bytes = 0;
        TRY(wf_read_token(wf_field_item(tokens, i), model, &token));
        const char *text = weft_token_text(model, token, &n_bytes);
        if (wf_held_add(joined, text, n_bytes, NULL) != WEFT_OK) return fail_memory(tokens.error);
    }
    return true;
}

bool llama_detokenize(call *c) {
    wf_held_text text = {0};
    const bool is_joined = join_tokens(&text, c->service->model, wf_field_member(body_of(c), "tokens"));
    if (is_joined)
        exchange_reply_json(c->exchange, STATUS_OK,
                            json_pack("{s:o}", "content", wf_json_bytes(text.bytes, text.n_bytes)));
    free(text.bytes);
    return is_joined;
}

// The length of a BOS that opens the text, and that /completion would add again.
static size_t bos_length(const weft_model *model, const char *text) {
    size_t n_bytes = 0;
    const char *bos = weft_token_text(model, weft_token_bos(model), &n_bytes);
    return bos && wf_tokenizer_adds_bos(wf_model_tokenizer(model)) && strncmp(text, bos, n_bytes) == 0
               ? n_bytes
               : 0;
}

bool llama_apply_template(call *c) {
    char *text = NULL;
    size_t n_bytes = 0;
    json_t *names = NULL;
    const bool is_translated = translate_custom_tools(&names, c->service, body_of(c));
    json_decref(names);
    TRY(is_translated && render_chat(&text, &n_bytes, NULL, c, (inner_request){.fields = c->body}));
    const size_t start = bos_length(c->service->model, text);
    exchange_reply_json(c->exchange, STATUS_OK,
                        json_pack("{s:o}", "prompt", wf_json_bytes(text + start, n_bytes - start)));
    weft_free(text);
    return true;
}

// Each text has a list of rows, even if pooling leaves one.
static json_t *describe_embeddings(const embeddings *r) {
    json_t *all = json_array();
    for (size_t i = 0, row = 0; i < r->n_texts; i++) {
        json_t *rows = json_array();
        for (const size_t end = row + (r->per_token ? r->lengths[i] : 1); row < end; row++)
            rows = json_appended(rows, embeddings_row(r, row));
        all = json_appended(all, json_pack("{s:I, s:o}", "index", (json_int_t)i, "embedding", rows));
    }
    return all;
}

bool llama_embedding(call *c) {
    // llama-server normalizes only pooled rows.
    if (c->service->pooling == WEFT_POOL_NONE &&
        json_object_set_new(c->body, "embd_normalize", json_integer(-1)))
        return fail_memory(&c->error.cause);
    embeddings r = {0};
    const wf_field input = wf_field_any(body_of(c), NAMES("content", "input"));
    const bool is_embedded = embeddings_embed(&r, c, input);
    if (is_embedded) exchange_reply_json(c->exchange, STATUS_OK, describe_embeddings(&r));
    embeddings_free(&r);
    return is_embedded;
}
