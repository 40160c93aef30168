// The prompt of /infill, in llama-server's layout:
//
//     REPOSITORY myproject  FILE name text ...  FILE filename  PREFIX prefix prompt  SUFFIX suffix  MIDDLE
#include "server/api/llama/llama.h"
#include "server/ask_parts.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    call *call;
    const wf_tokenizer *tokenizer;
    token_list all, own; // the second holds the file that is being edited, until it joins the first
    token_list *list;    // the one that grows
    wf_kept_part kept;
} layout;

static bool has_role(const layout *l, wf_infill_role role) {
    return wf_token_infill(l->tokenizer, role) >= 0;
}

static bool add_role(layout *l, wf_infill_role role) {
    return add_tokens(l->list, &(weft_token){wf_token_infill(l->tokenizer, role)}, 1, &l->call->error);
}

static bool add_bytes(layout *l, weft_input text, unsigned flags, field origin) {
    return add_text_tokens(l->list, l->call->service, text, flags, l->kept, origin);
}

static bool add_word(layout *l, const char *word) {
    return add_bytes(l, (weft_input){.bytes = word, .n_bytes = strlen(word)}, 0,
                     field_root(NULL, &l->call->error));
}

static bool add_field(layout *l, field text, unsigned flags) {
    weft_input input = {.bytes = ""};
    return read_bytes(text, &input.bytes, &input.n_bytes) && add_bytes(l, input, flags, text);
}

static bool add_heading(layout *l, wf_infill_role role, const char *name) {
    json_t *line = json_sprintf("%s\n", name);
    if (!line) return fail_memory(&l->call->error);
    const bool is_added = add_role(l, role) && add_word(l, json_string_value(line));
    json_decref(line);
    return is_added;
}

static bool add_other_files(layout *l, field files) {
    static const char DIVIDER[] = "\n\n--- snippet ---\n\n";
    TRY(expect_array(files));
    for (size_t i = 0; i < json_array_size(files.json); i++) {
        const field file = field_item(files, i), text = field_member(file, "text");
        const char *name = "tmp";
        TRY(expect_object(file) && require_field(text) && read_string(field_member(file, "filename"), &name));
        TRY(has_role(l, WF_INFILL_FILE) ? add_heading(l, WF_INFILL_FILE, name) : add_word(l, DIVIDER));
        TRY(add_field(l, text, 0));
    }
    return true;
}

static bool add_own_file(layout *l, field body) {
    const field prefix = field_member(body, "input_prefix"), suffix = field_member(body, "input_suffix");
    TRY(require_field(prefix) && require_field(suffix));
    if (has_role(l, WF_INFILL_FILE)) TRY(add_heading(l, WF_INFILL_FILE, "filename"));
    TRY(add_role(l, WF_INFILL_PREFIX) && add_field(l, prefix, 0));
    TRY(add_field(l, field_member(body, "prompt"), WEFT_PARSE_SPECIAL));
    return add_role(l, WF_INFILL_SUFFIX) && add_field(l, suffix, 0) && add_role(l, WF_INFILL_MIDDLE);
}

// Editors send all the other files that they have, oldest first, and count on the server to drop some.
static bool lay_out(layout *l, size_t max_tokens, bool *is_trimmed) {
    const service *s = l->call->service;
    const field body = field_root(l->call->body, &l->call->error);
    if (!has_role(l, WF_INFILL_PREFIX) || !has_role(l, WF_INFILL_SUFFIX) || !has_role(l, WF_INFILL_MIDDLE))
        return refuse(body.error, NULL,
                      "this model cannot infill: it lacks a prefix, suffix or middle token");
    if (wf_tokenizer_adds_bos(l->tokenizer))
        TRY(add_tokens(l->list, &(weft_token){weft_token_bos(s->model)}, 1, &l->call->error));
    if (has_role(l, WF_INFILL_REPOSITORY)) TRY(add_heading(l, WF_INFILL_REPOSITORY, "myproject"));
    const size_t start = l->all.n_tokens;
    TRY(add_other_files(l, field_member(body, "input_extra")));
    const size_t n_other = l->all.n_tokens - start;
    l->list = &l->own;
    l->kept = WF_KEEP_ALL;
    TRY(add_own_file(l, body) && add_tokens(&l->all, l->own.room.data, l->own.n_tokens, body.error));
    const size_t room = s->n_context - wf_min(max_tokens, s->n_context / 4);
    const size_t n_dropped = wf_min(n_other, l->all.n_tokens - wf_min(l->all.n_tokens, room));
    l->all.n_tokens -= n_dropped;
    weft_token *others = (weft_token *)l->all.room.data + start;
    memmove(others, others + n_dropped, (l->all.n_tokens - start) * sizeof *others);
    *is_trimmed = n_dropped > 0;
    return true;
}

static bool read_infill(ask *a, call *c, bool *is_trimmed) {
    layout l = {.call = c, .tokenizer = wf_model_tokenizer(c->service->model), .kept = WF_KEEP_END};
    l.list = &l.all;
    const bool is_laid_out = lay_out(&l, a->plan.max_tokens, is_trimmed);
    free(l.own.room.data);
    if (is_laid_out) return ask_add_prompt(a, c, l.all.room.data, l.all.n_tokens);
    free(l.all.room.data);
    return false;
}

bool llama_infill(call *c) {
    ask a = {0};
    bool is_trimmed = false;
    const bool is_answered = ask_read_options(&a, c, c->body) && read_infill(&a, c, &is_trimmed) &&
                             llama_answer(c, &a, "input_prefix", is_trimmed);
    ask_free(&a);
    return is_answered;
}
